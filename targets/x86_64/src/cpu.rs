//! The processors that code can be made for: their extensions, latencies and units.

use sinopia_codegen::cpu::{Cost, CpuModel};

/// The x86-64 target, for one processor.
#[derive(Clone, Copy, Debug)]
pub struct X86_64 {
    pub(crate) model: &'static CpuModel,
    pub(crate) popcnt: bool,
    /// AVX2, BMI1, BMI2 and LZCNT, which come together in x86-64-v3.
    pub(crate) v3: bool,
}

const PROCESSORS: [(&str, X86_64); 5] = [
    ("x86-64", X86_64 { model: &BASELINE, popcnt: false, v3: false }),
    ("x86-64-v2", X86_64 { model: &BASELINE, popcnt: true, v3: false }),
    ("x86-64-v3", X86_64 { model: &BASELINE, popcnt: true, v3: true }),
    ("znver3", X86_64 { model: &ZEN_3, popcnt: true, v3: true }),
    ("bonnell", X86_64 { model: &BONNELL, popcnt: false, v3: false }),
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    PROCESSORS.iter().map(|(name, _)| *name).chain(["native"])
}

pub(crate) fn named(name: &str) -> Option<X86_64> {
    #[cfg(target_arch = "x86_64")]
    if name == "native" {
        use std::is_x86_feature_detected as has;
        let v3 = has!("avx2") && has!("bmi1") && has!("bmi2") && has!("lzcnt");
        // Only AMD's processors have SSE4a.
        let model = if v3 && has!("sse4a") { &ZEN_3 } else { &BASELINE };
        return Some(X86_64 { model, popcnt: has!("popcnt") && has!("sse4.2"), v3 });
    }
    PROCESSORS.iter().find(|(known, _)| *known == name).map(|&(_, target)| target)
}

/// A cautious out-of-order core. Units 0 to 2 compute, 3 and 4 load, and 5 stores.
const BASELINE: CpuModel = CpuModel {
    issue_width: 4,
    out_of_order: true,
    loop_align: 16,
    costs: [
        Cost::new(1, 0b00_0111, 1),   // Alu
        Cost::new(1, 0b00_0101, 1),   // Shift
        Cost::new(3, 0b00_0010, 1),   // Multiply
        Cost::new(25, 0b00_0001, 10), // Divide
        Cost::new(5, 0b01_1000, 1),   // Load
        Cost::new(1, 0b10_0000, 1),   // Store
        Cost::new(1, 0b00_0100, 1),   // Branch
        Cost::new(1, 0b00_0111, 1),   // FloatMove
        Cost::new(3, 0b00_0010, 1),   // FloatAdd
        Cost::new(5, 0b00_0001, 1),   // FloatMultiply
        Cost::new(20, 0b00_0001, 8),  // FloatDivide
        Cost::new(4, 0b00_0010, 1),   // Convert
    ],
};

/// Units 0 to 3 compute integers, 4 to 6 reach memory, and 8 to 11 compute floats.
const ZEN_3: CpuModel = CpuModel {
    issue_width: 6,
    out_of_order: true,
    loop_align: 32,
    costs: [
        Cost::new(1, 0x00f, 1),  // Alu
        Cost::new(1, 0x006, 1),  // Shift
        Cost::new(3, 0x002, 1),  // Multiply
        Cost::new(12, 0x001, 7), // Divide
        Cost::new(4, 0x070, 1),  // Load
        Cost::new(1, 0x060, 1),  // Store
        Cost::new(1, 0x001, 1),  // Branch
        Cost::new(1, 0xf00, 1),  // FloatMove
        Cost::new(3, 0xc00, 1),  // FloatAdd
        Cost::new(3, 0x300, 1),  // FloatMultiply
        Cost::new(13, 0x200, 5), // FloatDivide
        Cost::new(4, 0xc00, 1),  // Convert
    ],
};

/// The first Atom, which issues in order to two ports. The fuzzers need one such core, since the
/// scheduler seldom moves anything for the others.
const BONNELL: CpuModel = CpuModel {
    issue_width: 2,
    out_of_order: false,
    loop_align: 16,
    costs: [
        Cost::new(1, 0b11, 1),   // Alu
        Cost::new(1, 0b01, 1),   // Shift
        Cost::new(5, 0b01, 2),   // Multiply
        Cost::new(50, 0b01, 50), // Divide
        Cost::new(3, 0b01, 1),   // Load
        Cost::new(1, 0b01, 1),   // Store
        Cost::new(1, 0b10, 1),   // Branch
        Cost::new(1, 0b11, 1),   // FloatMove
        Cost::new(5, 0b10, 1),   // FloatAdd
        Cost::new(5, 0b01, 2),   // FloatMultiply
        Cost::new(60, 0b01, 60), // FloatDivide
        Cost::new(7, 0b10, 6),   // Convert
    ],
};
