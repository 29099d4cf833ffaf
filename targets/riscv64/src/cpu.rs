//! The processors that code can be made for: their latencies and units.

use sinopia_codegen::cpu::{Cost, CpuModel};

/// The RV64GC target, for one processor.
#[derive(Clone, Copy, Debug)]
pub struct Riscv64 {
    pub(crate) model: &'static CpuModel,
    /// Whether `jal` reaches every function of the module.
    pub(crate) short_calls: bool,
}

/// The baseline is scheduled as the U74 is, which costs an out-of-order core nothing.
const PROCESSORS: [(&str, Riscv64); 2] = [
    ("rv64gc", Riscv64 { model: &U74, short_calls: false }),
    ("sifive-u74", Riscv64 { model: &U74, short_calls: false }),
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    PROCESSORS.iter().map(|(name, _)| *name)
}

pub(crate) fn named(name: &str) -> Option<Riscv64> {
    PROCESSORS.iter().find(|(known, _)| *known == name).map(|&(_, target)| target)
}

/// SiFive's U74, which issues two instructions in order. Unit 0 reaches memory, and unit 1
/// branches, multiplies, divides and computes floats. Either does simple arithmetic, early or late in
/// its pipeline, so only addresses and multiplications wait long for an integer. The figures are
/// those that `llvm-mca` reports.
const U74: CpuModel = CpuModel {
    issue_width: 2,
    out_of_order: false,
    loop_align: 1,
    costs: [
        Cost::new(3, 0b11, 1).reading_after(2), // Alu
        Cost::new(3, 0b11, 1).reading_after(2), // Shift
        Cost::new(3, 0b10, 1),                  // Multiply
        Cost::new(66, 0b10, 65),                // Divide
        Cost::new(3, 0b01, 1),                  // Load
        Cost::new(1, 0b01, 1),                  // Store
        Cost::new(3, 0b10, 1).reading_after(2), // Branch
        Cost::new(3, 0b10, 1),                  // FloatMove
        Cost::new(7, 0b10, 1),                  // FloatAdd
        Cost::new(7, 0b10, 1),                  // FloatMultiply
        Cost::new(56, 0b10, 55),                // FloatDivide
        Cost::new(3, 0b10, 1),                  // Convert
    ],
};
