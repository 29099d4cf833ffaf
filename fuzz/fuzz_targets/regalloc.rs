//! The allocator satisfies both its checkers, on small register files and under high pressure.

#![no_main]

use sinopia_fuzzing::{check_allocation, check_pressure, expect};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    expect(check_allocation(bytes));
    expect(check_pressure(bytes));
});
