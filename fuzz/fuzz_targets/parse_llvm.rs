//! Any bytes give the reader of LLVM's IR a result or an error.

#![no_main]

use sinopia_fuzzing::{check_llvm_parser, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| expect(check_llvm_parser(bytes)));
