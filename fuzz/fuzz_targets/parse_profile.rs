//! Any bytes give the reader of profiles a result or an error.

#![no_main]

use sinopia_fuzzing::{check_profile_parser, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| expect(check_profile_parser(bytes)));
