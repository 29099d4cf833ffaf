//! Instructions as bytes and as text. One table serves encoding, decoding and printing.

mod compressed;
pub(crate) mod immediate;
mod table;
#[cfg(test)]
mod tests;

use sinopia_codegen::cpu::Timing;

pub(crate) use self::table::Mnemonic;
use self::table::{ROWS, Row};

pub(crate) const ZERO: u8 = 0;
pub(crate) const RA: u8 = 1;
pub(crate) const SP: u8 = 2;
pub(crate) const TP: u8 = 4;
pub(crate) const FP: u8 = 8;
/// `t6` is never allocated. Large offsets, far jumps and atomic loops pass through it.
pub(crate) const SCRATCH: u8 = 31;

const GENERAL_NAMES: &str = "zero ra sp gp tp t0 t1 t2 s0 s1 a0 a1 a2 a3 a4 a5 a6 a7 \
    s2 s3 s4 s5 s6 s7 s8 s9 s10 s11 t3 t4 t5 t6";
const FLOAT_NAMES: &str = "ft0 ft1 ft2 ft3 ft4 ft5 ft6 ft7 fs0 fs1 fa0 fa1 fa2 fa3 fa4 fa5 fa6 fa7 \
    fs2 fs3 fs4 fs5 fs6 fs7 fs8 fs9 fs10 fs11 ft8 ft9 ft10 ft11";

/// Where `rd`, `rs1` and `rs2` are, and the letters that stand for them.
const FIELDS: [(u8, [char; 2]); 3] = [(7, ['d', 'D']), (15, ['s', 'S']), (20, ['t', 'T'])];

pub(crate) fn register_name(number: u8, is_float: bool) -> &'static str {
    let names = if is_float { FLOAT_NAMES } else { GENERAL_NAMES };
    names.split(' ').nth(number.into()).unwrap_or_default()
}

impl Mnemonic {
    fn row(self) -> &'static Row {
        &ROWS[self as usize]
    }

    pub(crate) fn timing(self) -> Timing {
        self.row().timing
    }

    pub(crate) fn gives_float(self) -> bool {
        self.row().syntax.starts_with('D')
    }

    /// Whether its immediate is a distance in the code.
    pub(crate) fn is_jump(self) -> bool {
        self.row().syntax.ends_with('p')
    }

    /// Whether its two-byte form may take the sources in either order.
    pub(crate) fn commutes(self) -> bool {
        matches!(self, Self::Add | Self::Addw | Self::And | Self::Or | Self::Xor)
    }

    /// The branch that is taken exactly when this one is not.
    pub(crate) fn inverse(self) -> Self {
        let first = Self::Beq as usize;
        Self::ALL[first + ((self as usize - first) ^ 1)]
    }

    pub(crate) fn of(self, registers: [u8; 3], immediate: i64) -> Instruction {
        Instruction { mnemonic: self, registers, immediate }
    }
}

/// An instruction with its operands. Those that it lacks are zero.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub(crate) struct Instruction {
    pub(crate) mnemonic: Mnemonic,
    /// `rd`, `rs1` and `rs2`, each by its number within its class.
    pub(crate) registers: [u8; 3],
    pub(crate) immediate: i64,
}

impl Instruction {
    /// Whether the immediate is in range.
    pub(crate) fn is_encodable(self) -> bool {
        self.mnemonic.row().immediate.holds(self.immediate)
    }

    pub(crate) fn is_compressible(self) -> bool {
        compressed::compress(self).is_some()
    }

    fn word(self) -> u32 {
        let row = self.mnemonic.row();
        let registers = self.registers.into_iter().zip(FIELDS);
        let registers: u32 = registers.map(|(reg, (at, _))| u32::from(reg) << at).sum();
        row.bits | registers | row.immediate.scatter(self.immediate)
    }

    /// Appends the four-byte form.
    pub(crate) fn encode_wide(self, text: &mut Vec<u8>) {
        assert!(self.is_encodable(), "{self:?} is out of range");
        text.extend_from_slice(&self.word().to_le_bytes());
    }

    /// Appends the shortest form.
    pub(crate) fn encode(self, text: &mut Vec<u8>) {
        match compressed::compress(self) {
            Some(half) => text.extend_from_slice(&half.to_le_bytes()),
            None => self.encode_wide(text),
        }
    }

    /// The instruction that `text` begins with, and its size.
    pub(crate) fn decode(text: &[u8]) -> Option<(Instruction, usize)> {
        let half = u16::from_le_bytes(*text.first_chunk()?);
        if half & 3 != 3 {
            return Some((compressed::expand(half)?, 2));
        }
        let word = u32::from_le_bytes(*text.first_chunk()?);
        let candidates = Mnemonic::ALL.iter().filter(|m| word & m.row().bits == m.row().bits);
        let mut readings = candidates.map(|&mnemonic| {
            let row = mnemonic.row();
            let field = |(at, letters)| match row.syntax.contains::<[char; 2]>(letters) {
                true => (word >> at) as u8 & 31,
                false => ZERO,
            };
            mnemonic.of(FIELDS.map(field), row.immediate.gather(word))
        });
        Some((readings.find(|inst| inst.word() == word)?, 4))
    }

    /// The name and the syntax that people know it by.
    fn alias(self) -> Option<(&'static str, &'static str)> {
        use Mnemonic::*;
        Some(match (self.mnemonic, self.registers, self.immediate) {
            (Addi, [ZERO, ZERO, _], 0) => ("nop", ""),
            (Addi, [_, ZERO, _], _) => ("li", "d,i"),
            (Add, [_, ZERO, _], _) if self.is_compressible() => ("mv", "d,t"),
            (Addiw, _, 0) => ("sext.w", "d,s"),
            (Jal, [ZERO, ..], _) => ("j", "p"),
            (Jalr, [ZERO, RA, _], 0) => ("ret", ""),
            (Jalr, [ZERO, ..], 0) => ("jr", "s"),
            (Jalr, [RA, ..], 0) => ("jalr", "s"),
            (FsgnjD, [_, a, b], _) if a == b => ("fmv.d", "D,S"),
            _ => return None,
        })
    }

    /// The assembler's text for it, with `symbolic` in place of the immediate if that is given.
    pub(crate) fn text(self, symbolic: Option<&str>) -> String {
        let row = self.mnemonic.row();
        let alias = self.alias().filter(|_| symbolic.is_none() || self.mnemonic.is_jump());
        let (name, syntax) = alias.unwrap_or((row.name, row.syntax));
        let operand = |letter: char| match (letter, symbolic) {
            ('i' | 'u' | 'p', Some(symbolic)) => symbolic.into(),
            ('i' | 'p', _) => self.immediate.to_string(),
            ('u', _) => format!("{:#x}", self.immediate & 0xf_ffff),
            ('z', _) => "rtz".into(),
            (',', _) => ", ".into(),
            _ => match FIELDS.iter().position(|(_, letters)| letters.contains(&letter)) {
                Some(field) => register_name(self.registers[field], letter.is_uppercase()).into(),
                None => letter.into(),
            },
        };
        let operands: String = syntax.chars().map(operand).collect::<Vec<String>>().concat();
        format!("{name:7} {operands}").trim_end().into()
    }
}
