//! Every level and back end agree on well-typed toy programs.

#![no_main]

use sinopia_fuzzing::{check_toy, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| expect(check_toy(bytes)));
