//! The x86-64 code of each back end does what the interpreter does.

#![no_main]

use sinopia_fuzzing::{check_codegen, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| expect(check_codegen(bytes)));
