//! The ways in which an instruction scatters the bits of its immediate.

/// A layout of an immediate.
pub(crate) struct Immediate {
    /// Each run of bits: its highest and lowest in the number, and where the lowest is put.
    runs: &'static [(u8, u8, u8)],
    /// The bits of the number that are encoded.
    mask: i64,
    /// The sign bit, or zero.
    sign: i64,
}

const fn unsigned(runs: &'static [(u8, u8, u8)]) -> Immediate {
    let (mut mask, mut index) = (0, 0);
    while index < runs.len() {
        mask |= (2 << runs[index].0) - (1 << runs[index].1);
        index += 1;
    }
    Immediate { runs, mask, sign: 0 }
}

/// The first run begins with the sign.
const fn signed(runs: &'static [(u8, u8, u8)]) -> Immediate {
    Immediate { sign: 1 << runs[0].0, ..unsigned(runs) }
}

pub(crate) const NONE: Immediate = unsigned(&[]);
pub(crate) const I: Immediate = signed(&[(11, 0, 20)]);
pub(crate) const S: Immediate = signed(&[(11, 5, 25), (4, 0, 7)]);
pub(crate) const B: Immediate = signed(&[(12, 12, 31), (10, 5, 25), (4, 1, 8), (11, 11, 7)]);
pub(crate) const U: Immediate = signed(&[(19, 0, 12)]);
pub(crate) const J: Immediate = signed(&[(20, 20, 31), (10, 1, 21), (11, 11, 20), (19, 12, 12)]);
pub(crate) const SHIFT: Immediate = unsigned(&[(5, 0, 20)]);
pub(crate) const WORD_SHIFT: Immediate = unsigned(&[(4, 0, 20)]);

pub(super) const SMALL: Immediate = signed(&[(5, 5, 12), (4, 0, 2)]);
pub(super) const SMALL_SHIFT: Immediate = unsigned(SMALL.runs);
pub(super) const WORD: Immediate = unsigned(&[(5, 3, 10), (2, 2, 6), (6, 6, 5)]);
pub(super) const DOUBLE: Immediate = unsigned(&[(5, 3, 10), (7, 6, 5)]);
pub(super) const STACK_WORD_LOAD: Immediate = unsigned(&[(5, 5, 12), (4, 2, 4), (7, 6, 2)]);
pub(super) const STACK_DOUBLE_LOAD: Immediate = unsigned(&[(5, 5, 12), (4, 3, 5), (8, 6, 2)]);
pub(super) const STACK_WORD_STORE: Immediate = unsigned(&[(5, 2, 9), (7, 6, 7)]);
pub(super) const STACK_DOUBLE_STORE: Immediate = unsigned(&[(5, 3, 10), (8, 6, 7)]);
pub(super) const STACK_ADDRESS: Immediate =
    unsigned(&[(5, 4, 11), (9, 6, 7), (2, 2, 6), (3, 3, 5)]);
pub(super) const STACK_STEP: Immediate =
    signed(&[(9, 9, 12), (4, 4, 6), (6, 6, 5), (8, 7, 3), (5, 5, 2)]);
pub(super) const SHORT_BRANCH: Immediate =
    signed(&[(8, 8, 12), (4, 3, 10), (7, 6, 5), (2, 1, 3), (5, 5, 2)]);
pub(super) const SHORT_JUMP: Immediate = signed(&[
    (11, 11, 12),
    (4, 4, 11),
    (9, 8, 9),
    (10, 10, 8),
    (6, 6, 7),
    (7, 7, 6),
    (3, 1, 3),
    (5, 5, 2),
]);

impl Immediate {
    pub(crate) fn holds(&self, number: i64) -> bool {
        number.wrapping_add(self.sign) & !self.mask == 0
    }

    pub(super) fn scatter(&self, number: i64) -> u32 {
        let place = |&(high, low, at)| (number as u32 & ((2u32 << high) - 1)) >> low << at;
        self.runs.iter().map(place).sum()
    }

    pub(super) fn gather(&self, word: u32) -> i64 {
        let take = |&(high, low, at)| i64::from(word >> at << low) & ((2i64 << high) - 1);
        (self.runs.iter().map(take).sum::<i64>() ^ self.sign) - self.sign
    }
}

/// The operands of `lui` or `auipc` and of the instruction after it, which add up to `number`. The
/// second is signed, so the first takes a carry.
pub(crate) fn split(number: i64) -> (i64, i64) {
    let low = number << 52 >> 52;
    (number.wrapping_sub(low) >> 12, low)
}
