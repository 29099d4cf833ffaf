//! Any bytes give the reader of pipelines a result or an error.

#![no_main]

use sinopia_fuzzing::{check_pipeline_parser, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| expect(check_pipeline_parser(bytes)));
