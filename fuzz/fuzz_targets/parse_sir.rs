//! Any bytes give the reader of Sinopia's IR a result or an error.

#![no_main]

use sinopia_fuzzing::{check_ir_parser, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| expect(check_ir_parser(bytes)));
