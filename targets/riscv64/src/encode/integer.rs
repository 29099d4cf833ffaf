//! Makes any 64-bit constant.

use smallvec::{SmallVec, smallvec};

use crate::isa::Mnemonic::{self, *};
use crate::isa::immediate::split;

type Steps = SmallVec<[(Mnemonic, i64); 8]>;

/// Instructions that make `number`. The first starts from nothing, and each other from the one before.
pub(crate) fn integer_steps(number: i64) -> Steps {
    let mut steps = from_the_top(number);
    if steps.len() > 2 && number > 0 {
        // Leading zeros can be shifted in, and what is shifted out may be ones if that is shorter.
        let zeros = number.leading_zeros();
        for filling in [(1u64 << zeros) - 1, 0] {
            let mut other = from_the_top(number << zeros | filling as i64);
            other.push((Srli, zeros.into()));
            if other.len() < steps.len() {
                steps = other;
            }
        }
    }
    steps
}

fn from_the_top(number: i64) -> Steps {
    let (high, low) = split(number);
    let (mut steps, add): (Steps, _) = if high == 0 {
        return smallvec![(Addi, low)];
    } else if i32::try_from(number).is_ok() {
        // The carry can reach the sign, and a word addition then undoes that.
        (smallvec![(Lui, high << 44 >> 44)], Addiw)
    } else {
        let zeros = high.trailing_zeros();
        let (odd, mut shift) = (high >> zeros, 12 + zeros);
        let is_upper = split(odd).0 != 0 && i32::try_from(odd << 12).is_ok() && zeros > 0;
        shift -= if is_upper { 12 } else { 0 };
        let mut steps = from_the_top(if is_upper { odd << 12 } else { odd });
        steps.push((Slli, shift.into()));
        (steps, Addi)
    };
    steps.extend((low != 0).then_some((add, low)));
    steps
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_steps_make_the_number() {
        let mut rng = fastrand::Rng::with_seed(1);
        let edges = (0..64)
            .flat_map(|bit| [-2049, -1, 0, 0x7ff, 0x800].map(|n| (1i64 << bit).wrapping_add(n)));
        let random = (0..20_000).map(|_| rng.i64(..) >> rng.u32(..64) << rng.u32(..64));
        for number in edges.chain(random).chain([0x7fff_fabc]).flat_map(|number| [number, !number])
        {
            let steps = integer_steps(number);
            let made = steps.iter().fold(0i64, |so_far, &(mnemonic, operand)| {
                assert!(mnemonic.of([0; 3], operand).is_encodable(), "{number:#x}");
                match mnemonic {
                    Lui => operand << 12,
                    Addi => so_far.wrapping_add(operand),
                    Addiw => (so_far.wrapping_add(operand) as i32).into(),
                    Slli => so_far << operand,
                    _ => (so_far as u64 >> operand) as i64,
                }
            });
            assert_eq!(made, number, "{steps:?}");
            assert!(steps.len() <= if i32::try_from(number).is_ok() { 2 } else { 8 });
        }
    }
}
