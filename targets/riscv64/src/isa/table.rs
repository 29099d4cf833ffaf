//! The instructions that are used, with their encodings from the ISA manual.

use sinopia_codegen::cpu::Timing;

use super::immediate::{self, Immediate};

pub(super) struct Row {
    pub(super) name: &'static str,
    /// The operands as they are written. `d`, `s` and `t` are `rd`, `rs1` and `rs2`, in capitals if
    /// they hold floats. `i` is the immediate, `u` an upper one, `p` a place in the code,
    /// and `z` rounding toward zero.
    pub(super) syntax: &'static str,
    pub(super) immediate: &'static Immediate,
    /// The encoding, with every operand zero.
    pub(super) bits: u32,
    pub(super) timing: Timing,
}

macro_rules! instructions {
    ($($syntax:literal $immediate:ident $timing:ident: $($mnemonic:ident $name:literal $bits:literal),*;)*) => {
        /// An instruction, without its operands.
        #[derive(Clone, Copy, PartialEq, Eq, Debug)]
        pub(crate) enum Mnemonic { $($($mnemonic,)*)* }

        impl Mnemonic {
            pub(crate) const ALL: &[Mnemonic] = &[$($(Mnemonic::$mnemonic,)*)*];
        }

        pub(super) static ROWS: [Row; Mnemonic::ALL.len()] = [$($(Row {
            name: $name,
            syntax: $syntax,
            immediate: &immediate::$immediate,
            bits: $bits,
            timing: Timing::$timing,
        },)*)*];
    };
}

instructions! {
    "d,u" U Alu: Lui "lui" 0x37, Auipc "auipc" 0x17;
    "d,p" J Branch: Jal "jal" 0x6f;
    "d,i(s)" I Branch: Jalr "jalr" 0x67;
    "s,t,p" B Branch: Beq "beq" 0x0063, Bne "bne" 0x1063, Blt "blt" 0x4063, Bge "bge" 0x5063,
        Bltu "bltu" 0x6063, Bgeu "bgeu" 0x7063;
    "d,i(s)" I Load: Lb "lb" 0x0003, Lh "lh" 0x1003, Lw "lw" 0x2003, Ld "ld" 0x3003,
        Lbu "lbu" 0x4003, Lhu "lhu" 0x5003, Lwu "lwu" 0x6003;
    "t,i(s)" S Store: Sb "sb" 0x0023, Sh "sh" 0x1023, Sw "sw" 0x2023, Sd "sd" 0x3023;
    "d,s,i" I Alu: Addi "addi" 0x0013, Slti "slti" 0x2013, Sltiu "sltiu" 0x3013,
        Xori "xori" 0x4013, Ori "ori" 0x6013, Andi "andi" 0x7013, Addiw "addiw" 0x001b;
    "d,s,i" SHIFT Shift: Slli "slli" 0x1013, Srli "srli" 0x5013, Srai "srai" 0x4000_5013;
    "d,s,i" WORD_SHIFT Shift: Slliw "slliw" 0x101b, Srliw "srliw" 0x501b, Sraiw "sraiw" 0x4000_501b;
    "d,s,t" NONE Alu: Add "add" 0x0033, Sub "sub" 0x4000_0033, Slt "slt" 0x2033, Sltu "sltu" 0x3033,
        Xor "xor" 0x4033, Or "or" 0x6033, And "and" 0x7033,
        Addw "addw" 0x003b, Subw "subw" 0x4000_003b;
    "d,s,t" NONE Shift: Sll "sll" 0x1033, Srl "srl" 0x5033, Sra "sra" 0x4000_5033,
        Sllw "sllw" 0x103b, Srlw "srlw" 0x503b, Sraw "sraw" 0x4000_503b;
    "" NONE Store: Fence "fence rw, rw" 0x0330_000f, FenceTso "fence.tso" 0x8330_000f;
    "" NONE Branch: Unimp "unimp" 0xc000_1073;

    "d,s,t" NONE Multiply: Mul "mul" 0x0200_0033, Mulh "mulh" 0x0200_1033,
        Mulhu "mulhu" 0x0200_3033, Mulw "mulw" 0x0200_003b;
    "d,s,t" NONE Divide: Div "div" 0x0200_4033, Divu "divu" 0x0200_5033, Rem "rem" 0x0200_6033,
        Remu "remu" 0x0200_7033, Divw "divw" 0x0200_403b, Divuw "divuw" 0x0200_503b,
        Remw "remw" 0x0200_603b, Remuw "remuw" 0x0200_703b;

    // Ordered as sequential consistency needs.
    "d,(s)" NONE Load: LrW "lr.w.aqrl" 0x1600_202f, LrD "lr.d.aqrl" 0x1600_302f;
    "d,t,(s)" NONE Store: ScW "sc.w.rl" 0x1a00_202f, ScD "sc.d.rl" 0x1a00_302f,
        AmoaddW "amoadd.w.aqrl" 0x0600_202f, AmoaddD "amoadd.d.aqrl" 0x0600_302f,
        AmoswapW "amoswap.w.aqrl" 0x0e00_202f, AmoswapD "amoswap.d.aqrl" 0x0e00_302f;

    // What can be inexact rounds by the dynamic mode, except toward an integer.
    "D,i(s)" I Load: Flw "flw" 0x2007, Fld "fld" 0x3007;
    "T,i(s)" S Store: Fsw "fsw" 0x2027, Fsd "fsd" 0x3027;
    "D,S,T" NONE FloatAdd: FaddS "fadd.s" 0x0000_7053, FaddD "fadd.d" 0x0200_7053,
        FsubS "fsub.s" 0x0800_7053, FsubD "fsub.d" 0x0a00_7053;
    "D,S,T" NONE FloatMultiply: FmulS "fmul.s" 0x1000_7053, FmulD "fmul.d" 0x1200_7053;
    "D,S,T" NONE FloatDivide: FdivS "fdiv.s" 0x1800_7053, FdivD "fdiv.d" 0x1a00_7053;
    "D,S" NONE FloatDivide: FsqrtS "fsqrt.s" 0x5800_7053, FsqrtD "fsqrt.d" 0x5a00_7053;
    "D,S,T" NONE FloatMove: FsgnjD "fsgnj.d" 0x2200_0053,
        FsgnjnS "fsgnjn.s" 0x2000_1053, FsgnjnD "fsgnjn.d" 0x2200_1053,
        FsgnjxS "fsgnjx.s" 0x2000_2053, FsgnjxD "fsgnjx.d" 0x2200_2053;
    "d,S,T" NONE Convert: FeqS "feq.s" 0xa000_2053, FeqD "feq.d" 0xa200_2053,
        FltS "flt.s" 0xa000_1053, FltD "flt.d" 0xa200_1053,
        FleS "fle.s" 0xa000_0053, FleD "fle.d" 0xa200_0053;
    "D,S" NONE FloatMove: FcvtSD "fcvt.s.d" 0x4010_7053, FcvtDS "fcvt.d.s" 0x4200_0053;
    "d,S,z" NONE Convert: FcvtWS "fcvt.w.s" 0xc000_1053, FcvtWD "fcvt.w.d" 0xc200_1053,
        FcvtWuS "fcvt.wu.s" 0xc010_1053, FcvtWuD "fcvt.wu.d" 0xc210_1053,
        FcvtLS "fcvt.l.s" 0xc020_1053, FcvtLD "fcvt.l.d" 0xc220_1053,
        FcvtLuS "fcvt.lu.s" 0xc030_1053, FcvtLuD "fcvt.lu.d" 0xc230_1053;
    "D,s" NONE FloatMove: FcvtSW "fcvt.s.w" 0xd000_7053, FcvtDW "fcvt.d.w" 0xd200_0053,
        FcvtSWu "fcvt.s.wu" 0xd010_7053, FcvtDWu "fcvt.d.wu" 0xd210_0053,
        FmvWX "fmv.w.x" 0xf000_0053, FmvDX "fmv.d.x" 0xf200_0053;
    "D,s" NONE Convert: FcvtSL "fcvt.s.l" 0xd020_7053, FcvtDL "fcvt.d.l" 0xd220_7053,
        FcvtSLu "fcvt.s.lu" 0xd030_7053, FcvtDLu "fcvt.d.lu" 0xd230_7053;
    "d,S" NONE FloatMove: FmvXW "fmv.x.w" 0xe000_0053, FmvXD "fmv.x.d" 0xe200_0053;
}
