//! Any order of passes gives valid IR that refines its input.

#![no_main]

use sinopia_fuzzing::{check_passes, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| expect(check_passes(bytes)));
