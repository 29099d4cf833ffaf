//! Single instructions, whose bytes come from Cranelift's assembler. Each takes its shortest form.

use cranelift_assembler_x64::{
    Amode, CodeSink, DeferredTarget, GprMem, KnownOffset, Registers, TrapCode, XmmMem, inst,
};
use sinopia_codegen::Relocation;
use sinopia_codegen::buffer::CodeBuffer;

use crate::op::Size::{self, Byte, Long, Quad, Word};
use crate::op::{Alu, Cond, Count, Probe, Shift};

/// Registers as their encodings.
pub(super) struct Plain;

impl Registers for Plain {
    type ReadGpr = u8;
    type ReadWriteGpr = u8;
    type WriteGpr = u8;
    type ReadXmm = u8;
    type ReadWriteXmm = u8;
    type WriteXmm = u8;
}

/// An operand.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(super) enum Arg {
    Reg(u8),
    Imm(i64),
    Memory(Amode<u8>),
}

impl Arg {
    pub(super) fn gpr(self) -> GprMem<u8, u8> {
        if let Arg::Memory(address) = self { GprMem::Mem(address) } else { GprMem::Gpr(self.reg()) }
    }

    pub(super) fn xmm(self) -> XmmMem<u8, u8> {
        if let Arg::Memory(address) = self { XmmMem::Mem(address) } else { XmmMem::Xmm(self.reg()) }
    }

    pub(super) fn reg(self) -> u8 {
        let Arg::Reg(reg) = self else {
            unreachable!("selection asked for a register, not {self:?}")
        };
        reg
    }

    pub(super) fn address(self) -> Amode<u8> {
        let Arg::Memory(address) = self else {
            unreachable!("selection gave an address, not {self:?}")
        };
        address
    }

    /// Whether reading it reads the general register `reg`, or a register of that number.
    pub(super) fn reads(self, reg: u8) -> bool {
        match self {
            Arg::Reg(base) | Arg::Memory(Amode::ImmReg { base, .. }) => base == reg,
            Arg::Memory(Amode::ImmRegRegShift { base, index, .. }) => {
                base == reg || index.enc() == reg
            }
            _ => false,
        }
    }
}

pub(super) struct Assembler<'a> {
    pub(super) code: &'a mut CodeBuffer,
    /// What an address relative to the instruction pointer refers to, in the current instruction.
    pub(super) reference: Option<Relocation>,
    /// Whether the next four bytes are such an address.
    at_reference: bool,
    pub(super) has_avx: bool,
}

impl CodeSink for Assembler<'_> {
    fn put1(&mut self, byte: u8) {
        self.code.bytes.push(byte);
    }

    fn put2(&mut self, word: u16) {
        self.code.bytes.put2(word);
    }

    fn put4(&mut self, mut long: u32) {
        if std::mem::take(&mut self.at_reference) {
            // The assembler offers the negated size of any immediate that follows.
            let reference = self.reference.expect("the operand named its referent");
            let addend = reference.addend + i64::from(std::mem::take(&mut long) as i32) - 4;
            self.code.relocate(Relocation { addend, ..reference });
        }
        self.code.bytes.put4(long);
    }

    fn put8(&mut self, quad: u64) {
        self.code.bytes.put8(quad);
    }

    fn add_trap(&mut self, _: TrapCode) {}

    fn use_target(&mut self, _: DeferredTarget) {
        self.at_reference = true;
    }

    fn known_offset(&self, _: KnownOffset) -> i32 {
        unreachable!("every offset is final when it is encoded")
    }
}

/// The assembler wants a reason for each instruction that may trap. Nothing reads it.
pub(super) const TRAP: TrapCode = TrapCode(std::num::NonZeroU8::MIN);

/// Encodes one named form, or one of two by whether `size` is [`Long`].
macro_rules! put {
    ($asm:expr, $form:ident($($arg:expr),*)) => {
        cranelift_assembler_x64::inst::$form::<$crate::encode::assembler::Plain>::new($($arg),*).encode($asm)
    };
    ($asm:expr, $size:expr => $long:ident | $quad:ident($($arg:expr),*)) => {
        if $size == Size::Long { put!($asm, $long($($arg),*)) } else { put!($asm, $quad($($arg),*)) }
    };
}
pub(super) use put;

/// Encodes an instruction of the `add` family from the names of its forms.
macro_rules! arithmetic {
    ($asm:expr, $size:expr, $to:expr, $from:expr;
     $b_mi:ident $w_mi:ident $l_mi:ident $q_mi:ident $l_mi8:ident $q_mi8:ident;
     $b_mr:ident $w_mr:ident $l_mr:ident $q_mr:ident; $l_rm:ident $q_rm:ident) => {
        match ($from, $size) {
            (Arg::Imm(n), Byte) => put!($asm, $b_mi($to.gpr(), n as u8)),
            (Arg::Imm(n), Word) => put!($asm, $w_mi($to.gpr(), n as u16)),
            (Arg::Imm(n @ -128..128), _) => put!($asm, $size => $l_mi8 | $q_mi8($to.gpr(), n as i8)),
            (Arg::Imm(n), Long) => put!($asm, $l_mi($to.gpr(), n as u32)),
            (Arg::Imm(n), _) => put!($asm, $q_mi($to.gpr(), n as i32)),
            (Arg::Reg(reg), Byte) => put!($asm, $b_mr($to.gpr(), reg)),
            (Arg::Reg(reg), Word) => put!($asm, $w_mr($to.gpr(), reg)),
            (Arg::Reg(reg), _) => put!($asm, $size => $l_mr | $q_mr($to.gpr(), reg)),
            (Arg::Memory(_), _) => put!($asm, $size => $l_rm | $q_rm($to.reg(), $from.gpr())),
        }
    };
}

macro_rules! shift {
    ($asm:expr, $size:expr, $to:expr, $count:expr; $($case:pat => $by_one:ident $by_imm:ident $by_cl:ident),*) => {
        match $size {
            $($case => match $count {
                Arg::Imm(1) => put!($asm, $by_one($to)),
                Arg::Imm(n) => put!($asm, $by_imm($to, n as u8)),
                cl => put!($asm, $by_cl($to, cl.reg())),
            },)*
        }
    };
}

/// Gives `$then` the forms of one instruction for each condition code that is used.
macro_rules! conditions {
    ($then:ident) => {
        $then! {
            2 jb_d8 jb_d32 setb_m cmovbl_rm cmovbq_rm;
            3 jae_d8 jae_d32 setae_m cmovael_rm cmovaeq_rm;
            4 je_d8 je_d32 sete_m cmovel_rm cmoveq_rm;
            5 jne_d8 jne_d32 setne_m cmovnel_rm cmovneq_rm;
            6 jbe_d8 jbe_d32 setbe_m cmovbel_rm cmovbeq_rm;
            7 ja_d8 ja_d32 seta_m cmoval_rm cmovaq_rm;
            8 js_d8 js_d32 sets_m cmovsl_rm cmovsq_rm;
            9 jns_d8 jns_d32 setns_m cmovnsl_rm cmovnsq_rm;
            10 jp_d8 jp_d32 setp_m cmovpl_rm cmovpq_rm;
            11 jnp_d8 jnp_d32 setnp_m cmovnpl_rm cmovnpq_rm;
            12 jl_d8 jl_d32 setl_m cmovll_rm cmovlq_rm;
            13 jge_d8 jge_d32 setge_m cmovgel_rm cmovgeq_rm;
            14 jle_d8 jle_d32 setle_m cmovlel_rm cmovleq_rm;
            15 jg_d8 jg_d32 setg_m cmovgl_rm cmovgq_rm;
        }
    };
}

macro_rules! conditional_instructions {
    ($($code:literal $short:ident $near:ident $set:ident $move_long:ident $move_quad:ident;)*) => {
        /// A jump by `distance` from its end. It is unconditional unless `condition` is a code.
        pub(super) fn jump(condition: u32, is_short: bool, distance: i32, text: &mut Vec<u8>) {
            match (condition, is_short) {
                $(($code, true) => inst::$short::new(distance as i8).encode(text),
                  ($code, false) => inst::$near::new(distance).encode(text),)*
                (_, true) => inst::jmp_d8::new(distance as i8).encode(text),
                (_, false) => inst::jmp_d32::new(distance).encode(text),
            }
        }

        impl Assembler<'_> {
            pub(super) fn set(&mut self, cond: Cond, to: u8) {
                match cond.0 {
                    $($code => put!(self, $set(to)),)*
                    _ => unreachable!("{cond:?} is not one code"),
                }
            }

            pub(super) fn move_if(&mut self, cond: Cond, size: Size, to: u8, from: u8) {
                match cond.0 {
                    $($code => put!(self, size => $move_long | $move_quad(to, from)),)*
                    _ => unreachable!("{cond:?} is not one code"),
                }
            }
        }
    };
}
conditions!(conditional_instructions);

pub(super) fn padding(mut size: u32, text: &mut Vec<u8>) {
    while size > 0 {
        match size {
            1 => inst::nop_1b::new().encode(text),
            2 => inst::nop_2b::new().encode(text),
            3 => inst::nop_3b::new().encode(text),
            4 => inst::nop_4b::new().encode(text),
            5 => inst::nop_5b::new().encode(text),
            6 => inst::nop_6b::new().encode(text),
            7 => inst::nop_7b::new().encode(text),
            8 => inst::nop_8b::new().encode(text),
            _ => inst::nop_9b::new().encode(text),
        }
        size -= size.min(9);
    }
}

impl<'a> Assembler<'a> {
    pub(super) fn new(code: &'a mut CodeBuffer, has_avx: bool) -> Self {
        Assembler { code, has_avx, reference: None, at_reference: false }
    }

    /// Copies or loads `size` bytes and extends them with zeros. Zero is made by changing the flags.
    pub(super) fn load(&mut self, size: Size, to: u8, from: Arg) {
        match (from, size) {
            (Arg::Imm(0), _) => put!(self, xorl_mr(to, to)),
            (Arg::Imm(n @ 1..=0xffff_ffff), _) => put!(self, movl_oi(to, n as u32)),
            (Arg::Imm(n @ -0x8000_0000..0), _) => put!(self, movq_mi_sxl(to, n as i32)),
            (Arg::Imm(n), _) => put!(self, movabsq_oi(to, n as u64)),
            (_, Byte) => put!(self, movzbl_rm(to, from.gpr())),
            (_, Word) => put!(self, movzwl_rm(to, from.gpr())),
            _ => put!(self, size => movl_rm | movq_rm(to, from.gpr())),
        }
    }

    pub(super) fn sign_extend(&mut self, from_size: Size, size: Size, to: u8, from: Arg) {
        match from_size {
            Byte => put!(self, size => movsbl_rm | movsbq_rm(to, from.gpr())),
            Word => put!(self, size => movswl_rm | movswq_rm(to, from.gpr())),
            _ => put!(self, movslq_rm(to, from.gpr())),
        }
    }

    pub(super) fn store(&mut self, size: Size, to: Arg, from: Arg) {
        match (from, size) {
            (Arg::Imm(n), Byte) => put!(self, movb_mi(to.gpr(), n as u8)),
            (Arg::Imm(n), Word) => put!(self, movw_mi(to.gpr(), n as u16)),
            (Arg::Imm(n), Long) => put!(self, movl_mi(to.gpr(), n as u32)),
            (Arg::Imm(n), _) => put!(self, movq_mi_sxl(to.gpr(), n as i32)),
            (_, Byte) => put!(self, movb_mr(to.gpr(), from.reg())),
            (_, Word) => put!(self, movw_mr(to.gpr(), from.reg())),
            _ => put!(self, size => movl_mr | movq_mr(to.gpr(), from.reg())),
        }
    }

    pub(super) fn load_address(&mut self, size: Size, to: u8, address: Amode<u8>) {
        put!(self, size => leal_rm | leaq_rm(to, address));
    }

    pub(super) fn alu(&mut self, alu: Alu, size: Size, to: Arg, from: Arg) {
        match alu {
            Alu::Add => arithmetic!(self, size, to, from;
                addb_mi addw_mi addl_mi addq_mi_sxl addl_mi_sxb addq_mi_sxb;
                addb_mr addw_mr addl_mr addq_mr; addl_rm addq_rm),
            Alu::Sub => arithmetic!(self, size, to, from;
                subb_mi subw_mi subl_mi subq_mi_sxl subl_mi_sxb subq_mi_sxb;
                subb_mr subw_mr subl_mr subq_mr; subl_rm subq_rm),
            Alu::And => arithmetic!(self, size, to, from;
                andb_mi andw_mi andl_mi andq_mi_sxl andl_mi_sxb andq_mi_sxb;
                andb_mr andw_mr andl_mr andq_mr; andl_rm andq_rm),
            Alu::Or => arithmetic!(self, size, to, from;
                orb_mi orw_mi orl_mi orq_mi_sxl orl_mi_sxb orq_mi_sxb;
                orb_mr orw_mr orl_mr orq_mr; orl_rm orq_rm),
            Alu::Xor => arithmetic!(self, size, to, from;
                xorb_mi xorw_mi xorl_mi xorq_mi_sxl xorl_mi_sxb xorq_mi_sxb;
                xorb_mr xorw_mr xorl_mr xorq_mr; xorl_rm xorq_rm),
        }
    }

    pub(super) fn probe(&mut self, probe: Probe, size: Size, a: Arg, b: Arg) {
        match (probe, a, b) {
            (Probe::Compare, Arg::Reg(_), Arg::Imm(0)) => self.test(size, a, a),
            (Probe::Compare, ..) => self.compare(size, a, b),
            (Probe::Test, _, Arg::Memory(_)) => self.test(size, b, a),
            (Probe::Test, ..) => self.test(size, a, b),
            (Probe::BitTest, _, Arg::Imm(n)) => {
                put!(self, size => btl_mi | btq_mi(a.reg(), n as u8))
            }
            (Probe::BitTest, ..) => put!(self, size => btl_mr | btq_mr(a.reg(), b.reg())),
            (Probe::X87 { top_first }, ..) => self.x87_compare(top_first),
            (Probe::FloatCompare, ..) => {
                put!(&mut self.sse_move(size), size => ucomiss_a | ucomisd_a(a.reg(), b.xmm()))
            }
        }
    }

    fn compare(&mut self, size: Size, a: Arg, b: Arg) {
        match (b, size) {
            (Arg::Imm(n), Byte) => put!(self, cmpb_mi(a.gpr(), n as u8)),
            (Arg::Imm(n @ -128..128), Word) => put!(self, cmpw_mi_sxb(a.gpr(), n as i8)),
            (Arg::Imm(n), Word) => put!(self, cmpw_mi(a.gpr(), n as u16)),
            (Arg::Imm(n @ -128..128), _) => {
                put!(self, size => cmpl_mi_sxb | cmpq_mi_sxb(a.gpr(), n as i8))
            }
            (Arg::Imm(n), Long) => put!(self, cmpl_mi(a.gpr(), n as u32)),
            (Arg::Imm(n), _) => put!(self, cmpq_mi(a.gpr(), n as i32)),
            (Arg::Reg(b), Byte) => put!(self, cmpb_mr(a.gpr(), b)),
            (Arg::Reg(b), Word) => put!(self, cmpw_mr(a.gpr(), b)),
            (Arg::Reg(b), _) => put!(self, size => cmpl_mr | cmpq_mr(a.gpr(), b)),
            (_, Byte) => put!(self, cmpb_rm(a.reg(), b.gpr())),
            (_, Word) => put!(self, cmpw_rm(a.reg(), b.gpr())),
            _ => put!(self, size => cmpl_rm | cmpq_rm(a.reg(), b.gpr())),
        }
    }

    fn test(&mut self, size: Size, a: Arg, b: Arg) {
        match (b, size) {
            (Arg::Imm(n), Byte) => put!(self, testb_mi(a.gpr(), n as u8)),
            (Arg::Imm(n), Word) => put!(self, testw_mi(a.gpr(), n as u16)),
            (Arg::Imm(n), Long) => put!(self, testl_mi(a.gpr(), n as u32)),
            (Arg::Imm(n), _) => put!(self, testq_mi(a.gpr(), n as i32)),
            (_, Byte) => put!(self, testb_mr(a.gpr(), b.reg())),
            (_, Word) => put!(self, testw_mr(a.gpr(), b.reg())),
            _ => put!(self, size => testl_mr | testq_mr(a.gpr(), b.reg())),
        }
    }

    pub(super) fn multiply(&mut self, size: Size, to: u8, a: Arg, b: Arg) {
        match b {
            Arg::Imm(n @ -128..128) => {
                put!(self, size => imull_rmi_sxb | imulq_rmi_sxb(to, a.gpr(), n as i8))
            }
            Arg::Imm(n) if size == Long => put!(self, imull_rmi(to, a.gpr(), n as u32)),
            Arg::Imm(n) => put!(self, imulq_rmi_sxl(to, a.gpr(), n as i32)),
            _ => put!(self, size => imull_rm | imulq_rm(to, b.gpr())),
        }
    }

    pub(super) fn divide(&mut self, signed: bool, size: Size, by: Arg) {
        let (rax, rdx) = (0, 2);
        if signed {
            put!(self, size => cltd_zo | cqto_zo(rdx, rax));
            put!(self, size => idivl_m | idivq_m(rax, rdx, by.gpr(), TRAP));
        } else {
            self.load(Quad, rdx, Arg::Imm(0));
            put!(self, size => divl_m | divq_m(rax, rdx, by.gpr(), TRAP));
        }
    }

    pub(super) fn shift(&mut self, shift: Shift, size: Size, to: u8, count: Arg) {
        match shift {
            Shift::Left => shift!(self, size, to, count;
                Long => shll_m1 shll_mi shll_mc, _ => shlq_m1 shlq_mi shlq_mc),
            Shift::Right => shift!(self, size, to, count;
                Long => shrl_m1 shrl_mi shrl_mc, _ => shrq_m1 shrq_mi shrq_mc),
            Shift::RightSigned => shift!(self, size, to, count;
                Long => sarl_m1 sarl_mi sarl_mc, _ => sarq_m1 sarq_mi sarq_mc),
            Shift::RotateLeft => shift!(self, size, to, count;
                Byte => rolb_m1 rolb_mi rolb_mc, Word => rolw_m1 rolw_mi rolw_mc,
                Long => roll_m1 roll_mi roll_mc, _ => rolq_m1 rolq_mi rolq_mc),
            Shift::RotateRight => shift!(self, size, to, count;
                Byte => rorb_m1 rorb_mi rorb_mc, Word => rorw_m1 rorw_mi rorw_mc,
                Long => rorl_m1 rorl_mi rorl_mc, _ => rorq_m1 rorq_mi rorq_mc),
        }
    }

    pub(super) fn shift_any(&mut self, shift: Shift, size: Size, to: u8, from: Arg, count: u8) {
        match shift {
            Shift::Left => put!(self, size => shlxl_rmv | shlxq_rmv(to, from.gpr(), count)),
            Shift::Right => put!(self, size => shrxl_rmv | shrxq_rmv(to, from.gpr(), count)),
            _ => put!(self, size => sarxl_rmv | sarxq_rmv(to, from.gpr(), count)),
        }
    }

    pub(super) fn count(&mut self, count: Count, size: Size, to: u8, from: Arg) {
        match count {
            Count::LeadingZeros => put!(self, size => lzcntl_rm | lzcntq_rm(to, from.gpr())),
            Count::TrailingZeros => put!(self, size => tzcntl_a | tzcntq_a(to, from.gpr())),
            Count::Ones => put!(self, size => popcntl_rm | popcntq_rm(to, from.gpr())),
        }
    }
}
