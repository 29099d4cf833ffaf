//! Any bytes give the toy reader a result or an error.

#![no_main]

use sinopia_fuzzing::{check_toy_parser, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| expect(check_toy_parser(bytes)));
