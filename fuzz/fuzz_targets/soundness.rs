//! Every value that the interpreter sees lies inside what each numeric domain claims.

#![no_main]

use sinopia_fuzzing::{check_soundness, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| expect(check_soundness(bytes)));
