//! Gives an SSE instruction the prefix of AVX, where the processor has that.
//!
//! The opcode and all after it are the same in both. The prefix adds a first source that need not be
//! the destination, and a bit for the whole of a `ymm` register. Mixing the two encodings is slow.

use cranelift_assembler_x64::{CodeSink, DeferredTarget, KnownOffset, TrapCode};

use super::assembler::Assembler;
use crate::op::Size;

/// Takes the bytes of one SSE instruction.
pub(super) struct Sse<'s, 'a> {
    asm: &'s mut Assembler<'a>,
    /// What has come so far of the bytes that the new prefix replaces; none once it is written.
    pending: Option<Prefix>,
}

#[derive(Clone, Copy)]
struct Prefix {
    first: u8,
    is_wide: bool,
    simd: u8,
    rex: u8,
    map: u8,
}

impl Prefix {
    fn write(self, bytes: &mut Vec<u8>) {
        let last = (!self.first & 15) << 3 | u8::from(self.is_wide) << 2 | self.simd;
        if self.map == 1 && self.rex & 0b1011 == 0 {
            bytes.extend([0xc5, (!self.rex & 4) << 5 | last]);
        } else {
            bytes.extend([0xc4, (!self.rex & 7) << 5 | self.map, (self.rex & 8) << 4 | last]);
        }
    }
}

impl<'a> Assembler<'a> {
    /// For an instruction that combines `first` with another operand. Without AVX that is its destination.
    pub(super) fn sse(&mut self, size: Size, first: u8) -> Sse<'_, 'a> {
        let pending = self.has_avx.then_some(Prefix {
            first,
            is_wide: size == Size::Pair,
            simd: 0,
            rex: 0,
            map: 0,
        });
        Sse { asm: self, pending }
    }

    /// For an instruction that reads nothing of its destination.
    pub(super) fn sse_move(&mut self, size: Size) -> Sse<'_, 'a> {
        self.sse(size, 0)
    }

    /// An instruction of AVX2 that moves parts of `ymm` registers, and that SSE has no form of.
    pub(super) fn across_halves(
        &mut self,
        opcode: u8,
        by_words: bool,
        [reg, first, rm]: [u8; 3],
        choice: u8,
    ) {
        let rex = u8::from(by_words) << 3 | reg >> 3 << 2 | rm >> 3;
        Prefix { first, is_wide: true, simd: 1, rex, map: 3 }.write(&mut self.code.bytes);
        self.code.bytes.extend([opcode, 0xc0 | (reg & 7) << 3 | rm & 7, choice]);
    }

    /// `vzeroupper`, without which the SSE instructions of other functions would be slow.
    pub(super) fn clear_high_halves(&mut self) {
        self.code.bytes.extend([0xc5, 0xf8, 0x77]);
    }
}

impl CodeSink for Sse<'_, '_> {
    fn put1(&mut self, byte: u8) {
        let Some(prefix) = &mut self.pending else { return self.asm.put1(byte) };
        match (prefix.map, byte) {
            (0, 0x66) => prefix.simd = 1,
            (0, 0xf3) => prefix.simd = 2,
            (0, 0xf2) => prefix.simd = 3,
            (0, 0x0f) => prefix.map = 1,
            (0, _) => prefix.rex = byte,
            (1, 0x38) => prefix.map = 2,
            _ => {
                prefix.write(&mut self.asm.code.bytes);
                self.pending = None;
                self.asm.put1(byte);
            }
        }
    }

    fn put2(&mut self, word: u16) {
        self.asm.put2(word);
    }

    fn put4(&mut self, long: u32) {
        self.asm.put4(long);
    }

    fn put8(&mut self, quad: u64) {
        self.asm.put8(quad);
    }

    fn add_trap(&mut self, _: TrapCode) {}

    fn use_target(&mut self, target: DeferredTarget) {
        self.asm.use_target(target);
    }

    fn known_offset(&self, offset: KnownOffset) -> i32 {
        self.asm.known_offset(offset)
    }
}
