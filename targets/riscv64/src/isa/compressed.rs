//! The two-byte forms of the C extension. Each is a special case of a four-byte instruction.

use super::immediate::{self as imm, Immediate};
use super::{Instruction, Mnemonic, RA, SP, ZERO};

/// What a form can say of a register.
#[derive(Clone, Copy, PartialEq)]
enum Field {
    /// It is always this one.
    Is(u8),
    /// Five bits at this place, which name none of the registers in the mask.
    Wide(u8, u32),
    /// Three bits at this place, for the registers 8 to 15.
    Narrow(u8),
}

use Field::{Is, Narrow, Wide};

const UNUSED: Field = Is(ZERO);
const HIGH: Field = Wide(7, 1 << ZERO);
const LOW: Field = Wide(2, 1 << ZERO);

struct Form {
    bits: u16,
    /// For `rd`, `rs1` and `rs2`. Two that are in one place must be equal.
    fields: [Field; 3],
    immediate: &'static Immediate,
    /// Whether an immediate of zero is reserved.
    nonzero: bool,
}

const fn form(bits: u16, fields: [Field; 3], immediate: &'static Immediate) -> Form {
    Form { bits, fields, immediate, nonzero: false }
}

const fn nonzero(bits: u16, fields: [Field; 3], immediate: &'static Immediate) -> Form {
    Form { bits, fields, immediate, nonzero: true }
}

fn forms(mnemonic: Mnemonic) -> &'static [Form] {
    const IN_PLACE: [Field; 3] = [HIGH, HIGH, UNUSED];
    const NARROW_IN_PLACE: [Field; 3] = [Narrow(7), Narrow(7), UNUSED];
    const ARITHMETIC: [Field; 3] = [Narrow(7), Narrow(7), Narrow(2)];
    const LOAD: [Field; 3] = [Narrow(2), Narrow(7), UNUSED];
    const STORE: [Field; 3] = [UNUSED, Narrow(7), Narrow(2)];
    const STACK_STORE: [Field; 3] = [UNUSED, Is(SP), Wide(2, 0)];
    const BRANCH: [Field; 3] = [UNUSED, Narrow(7), UNUSED];
    macro_rules! table {
        ($($mnemonic:ident: $($form:expr),*;)*) => {
            match mnemonic { $(Mnemonic::$mnemonic => const { &[$($form),*] },)* _ => &[] }
        };
    }
    table! {
        Addi: form(0x4001, [HIGH, UNUSED, UNUSED], &imm::SMALL),
            nonzero(0x0001, IN_PLACE, &imm::SMALL),
            nonzero(0x0000, [Narrow(2), Is(SP), UNUSED], &imm::STACK_ADDRESS),
            nonzero(0x6101, [Is(SP), Is(SP), UNUSED], &imm::STACK_STEP),
            form(0x0001, [UNUSED; 3], &imm::NONE);
        Addiw: form(0x2001, IN_PLACE, &imm::SMALL);
        Lui: nonzero(0x6001, [Wide(7, 1 << ZERO | 1 << SP), UNUSED, UNUSED], &imm::SMALL);
        Slli: nonzero(0x0002, IN_PLACE, &imm::SMALL_SHIFT);
        Srli: nonzero(0x8001, NARROW_IN_PLACE, &imm::SMALL_SHIFT);
        Srai: nonzero(0x8401, NARROW_IN_PLACE, &imm::SMALL_SHIFT);
        Andi: form(0x8801, NARROW_IN_PLACE, &imm::SMALL);
        Add: form(0x8002, [HIGH, UNUSED, LOW], &imm::NONE),
            form(0x9002, [HIGH, HIGH, LOW], &imm::NONE);
        Sub: form(0x8c01, ARITHMETIC, &imm::NONE);
        Xor: form(0x8c21, ARITHMETIC, &imm::NONE);
        Or: form(0x8c41, ARITHMETIC, &imm::NONE);
        And: form(0x8c61, ARITHMETIC, &imm::NONE);
        Subw: form(0x9c01, ARITHMETIC, &imm::NONE);
        Addw: form(0x9c21, ARITHMETIC, &imm::NONE);
        Fld: form(0x2000, LOAD, &imm::DOUBLE),
            form(0x2002, [Wide(7, 0), Is(SP), UNUSED], &imm::STACK_DOUBLE_LOAD);
        Lw: form(0x4000, LOAD, &imm::WORD),
            form(0x4002, [HIGH, Is(SP), UNUSED], &imm::STACK_WORD_LOAD);
        Ld: form(0x6000, LOAD, &imm::DOUBLE),
            form(0x6002, [HIGH, Is(SP), UNUSED], &imm::STACK_DOUBLE_LOAD);
        Fsd: form(0xa000, STORE, &imm::DOUBLE), form(0xa002, STACK_STORE, &imm::STACK_DOUBLE_STORE);
        Sw: form(0xc000, STORE, &imm::WORD), form(0xc002, STACK_STORE, &imm::STACK_WORD_STORE);
        Sd: form(0xe000, STORE, &imm::DOUBLE), form(0xe002, STACK_STORE, &imm::STACK_DOUBLE_STORE);
        Jal: form(0xa001, [UNUSED; 3], &imm::SHORT_JUMP);
        Jalr: form(0x8002, [UNUSED, HIGH, UNUSED], &imm::NONE),
            form(0x9002, [Is(RA), HIGH, UNUSED], &imm::NONE);
        Beq: form(0xc001, BRANCH, &imm::SHORT_BRANCH);
        Bne: form(0xe001, BRANCH, &imm::SHORT_BRANCH);
        Unimp: form(0x0000, [UNUSED; 3], &imm::NONE);
    }
}

impl Form {
    #[inline]
    fn encode(&self, inst: Instruction) -> Option<u16> {
        let is_tied = self.fields[0] == self.fields[1];
        if (is_tied && inst.registers[0] != inst.registers[1])
            || !self.immediate.holds(inst.immediate)
            || (self.nonzero && inst.immediate == 0)
        {
            return None;
        }
        let mut bits = self.bits;
        for (field, reg) in self.fields.into_iter().zip(inst.registers) {
            bits |= match field {
                Is(only) if reg == only => 0,
                Wide(at, barred) if barred >> reg & 1 == 0 => u16::from(reg) << at,
                Narrow(at) if (8..16).contains(&reg) => u16::from(reg - 8) << at,
                _ => return None,
            };
        }
        Some(bits | self.immediate.scatter(inst.immediate) as u16)
    }

    fn decode(&self, mnemonic: Mnemonic, half: u16) -> Option<Instruction> {
        let registers = self.fields.map(|field| match field {
            Is(reg) => reg,
            Wide(at, _) => (half >> at & 31) as u8,
            Narrow(at) => (half >> at & 7) as u8 + 8,
        });
        let inst =
            Instruction { mnemonic, registers, immediate: self.immediate.gather(half.into()) };
        (self.encode(inst) == Some(half)).then_some(inst)
    }
}

pub(super) fn compress(inst: Instruction) -> Option<u16> {
    forms(inst.mnemonic).iter().find_map(|form| form.encode(inst))
}

pub(super) fn expand(half: u16) -> Option<Instruction> {
    let decode = |&mnemonic| forms(mnemonic).iter().find_map(|form| form.decode(mnemonic, half));
    Mnemonic::ALL.iter().find_map(decode)
}
