//! Turns Cranelift's result into what the object writer takes, and appends the thunks.

use cranelift_codegen::binemit::Reloc;
use cranelift_codegen::ir::{ExternalName, LibCall};
use cranelift_codegen::isa::TargetIsa;
use cranelift_codegen::isa::unwind::UnwindInst;
use cranelift_codegen::{CompiledCode, FinalizedMachReloc, FinalizedRelocTarget};
use sinopia_abi::Abi;
use sinopia_codegen::{MachineCode, Referent, Relocation, RelocationKind, SourceMap, UnwindRule};
use sinopia_ir::{Symbol, Value};

use crate::names::{Name, Names, Thunk};
use crate::{Error, failed};

/// The DWARF numbers of the registers that link frames.
struct Links {
    stack_pointer: u16,
    frame_pointer: u16,
    /// The register of the return address, unless a call pushes that.
    return_address: Option<u16>,
}

const fn links(abi: Abi) -> Links {
    match abi {
        Abi::SystemV => Links { stack_pointer: 7, frame_pointer: 6, return_address: None },
        Abi::Lp64d => Links { stack_pointer: 2, frame_pointer: 8, return_address: Some(1) },
    }
}

pub(crate) fn machine_code(
    symbol: Symbol,
    compiled: &CompiledCode,
    names: &Names,
    isa: &dyn TargetIsa,
    abi: Abi,
) -> Result<MachineCode, Error> {
    let origins = compiled.buffer.get_srclocs_sorted().iter().filter(|each| !each.loc.is_default());
    let origins = origins.map(|each| (each.start, Value::from_u32(each.loc.bits())));
    let mut code = MachineCode {
        symbol,
        text: compiled.code_buffer().into(),
        align: compiled.buffer.alignment.max(isa.function_alignment().preferred),
        relocations: Vec::new(),
        pool: Vec::new(),
        pool_align: 1,
        pool_relocations: Vec::new(),
        unwind: unwind_rules(compiled, isa, links(abi))?,
        listing: compiled.vcode.clone(),
        map: SourceMap { origins: origins.collect(), ..SourceMap::default() },
    };
    let end = code.text.len() as u32;
    let places: Vec<_> =
        names.list().iter().map(|&name| append_thunk(&mut code, name, abi)).collect();
    if code.text.len() as u32 > end {
        leave_frame(&mut code.unwind, end, links(abi));
    }
    let own = compiled.buffer.relocs().iter().map(|each| relocation(each, names, &places));
    code.relocations.splice(..0, own.collect::<Result<Vec<_>, _>>()?);
    Ok(code)
}

fn relocation(
    given: &FinalizedMachReloc,
    names: &Names,
    thunks: &[i64],
) -> Result<Relocation, Error> {
    let unexpected = || failed(format!("the relocation {given:?} is unexpected"));
    let (name, index) = match given.target {
        FinalizedRelocTarget::Func(_) if given.kind == Reloc::RiscvPCRelLo12I => {
            let kind = RelocationKind::Low;
            return Ok(Relocation {
                offset: given.offset,
                kind,
                referent: Referent::Text,
                addend: 0,
            });
        }
        FinalizedRelocTarget::ExternalName(ExternalName::User(index)) => {
            (names.list()[index.as_u32() as usize], index.as_u32() as usize)
        }
        FinalizedRelocTarget::ExternalName(ExternalName::LibCall(LibCall::Memcpy)) => {
            (Name::Library("memcpy"), 0)
        }
        _ => return Err(unexpected()),
    };
    let kind = match (given.kind, name) {
        (_, Name::ThreadOffset(_)) => RelocationKind::ThreadOffset,
        (Reloc::X86GOTPCRel4 | Reloc::RiscvGotHi20, _) => RelocationKind::Got,
        (Reloc::X86CallPCRel4, Name::Address(_) | Name::Thunk(_)) => RelocationKind::Relative,
        (Reloc::X86CallPCRel4 | Reloc::RiscvCallPlt, _) => RelocationKind::Call,
        (Reloc::RiscvPCRelHi20, _) => RelocationKind::High,
        _ => return Err(unexpected()),
    };
    let (referent, start) = match name {
        Name::Callee(symbol) | Name::Address(symbol) | Name::ThreadOffset(symbol) => {
            (Referent::Symbol(symbol), 0)
        }
        Name::Library(name) => (Referent::Library(name), 0),
        Name::Thunk(_) => (Referent::Text, thunks[index]),
    };
    Ok(Relocation { offset: given.offset, kind, referent, addend: given.addend + start })
}

/// Appends `name` if it is a thunk, and returns where.
fn append_thunk(code: &mut MachineCode, name: Name, abi: Abi) -> i64 {
    // `movb $8, %al`: an upper bound on the vector registers that hold arguments is enough.
    const SET_AL: [u8; 2] = [0xb0, 8];
    let Name::Thunk(thunk) = name else { return 0 };
    let start = code.text.len().next_multiple_of(2);
    code.text.resize(start, 0xcc);
    match (thunk, abi) {
        (Thunk::Variadic(callee), _) => {
            // `jmp callee`
            code.text.extend(SET_AL.into_iter().chain([0xe9, 0, 0, 0, 0]));
            let (offset, referent) = (code.text.len() as u32 - 4, Referent::Symbol(callee));
            code.relocations.push(Relocation {
                offset,
                kind: RelocationKind::Call,
                referent,
                addend: -4,
            });
        }
        // `jmp *offset+8(%rsp)`
        (Thunk::VariadicIndirect(offset), _) => code
            .text
            .extend(SET_AL.into_iter().chain([0xff, 0xa4, 0x24]).chain((offset + 8).to_le_bytes())),
        // `movq %fs:0, %rax; ret`
        (Thunk::ThreadPointer, Abi::SystemV) => {
            code.text.extend([0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0, 0xc3]);
        }
        // `mv a0, tp; ret`
        (Thunk::ThreadPointer, Abi::Lp64d) => code.text.extend([0x12, 0x85, 0x82, 0x80]),
    }
    start as i64
}

/// Cranelift describes its prologues, and not its epilogues.
fn unwind_rules(
    compiled: &CompiledCode,
    isa: &dyn TargetIsa,
    links: Links,
) -> Result<Vec<(u32, UnwindRule)>, Error> {
    let (mut rules, mut saves) = (Vec::new(), 0);
    for (offset, step) in &compiled.buffer.unwind_info {
        let mut push = |rule| rules.push((*offset, rule));
        match *step {
            UnwindInst::PushFrameRegs { offset_upward_to_caller_sp } => {
                let depth = offset_upward_to_caller_sp as i32;
                push(UnwindRule::CfaOffset(depth));
                push(UnwindRule::Saved(links.frame_pointer, -depth));
                links
                    .return_address
                    .into_iter()
                    .for_each(|reg| push(UnwindRule::Saved(reg, 8 - depth)));
            }
            UnwindInst::DefineNewFrame {
                offset_upward_to_caller_sp: up,
                offset_downward_to_clobbers: down,
            } => {
                push(UnwindRule::Cfa(links.frame_pointer, up as i32));
                saves = -((up + down) as i32);
            }
            UnwindInst::SaveReg { clobber_offset, reg } => {
                let reg = isa.map_regalloc_reg_to_dwarf(reg.into()).map_err(failed)?;
                push(UnwindRule::Saved(reg, saves + clobber_offset as i32));
            }
            // The frame pointer makes the rest needless.
            _ => {}
        }
    }
    Ok(rules)
}

/// Puts the rules of a function's entry back in force from `offset` on.
fn leave_frame(rules: &mut Vec<(u32, UnwindRule)>, offset: u32, links: Links) {
    for index in 0..rules.len() {
        if let UnwindRule::Saved(reg, _) = rules[index].1 {
            rules.push((offset, UnwindRule::Restored(reg)));
        }
    }
    let pushed = if links.return_address.is_some() { 0 } else { 8 };
    rules.push((offset, UnwindRule::Cfa(links.stack_pointer, pushed)));
}
