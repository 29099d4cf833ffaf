//! One function of fifty instructions, from each builder to optimised machine code.

use cranelift_codegen::Context;
use cranelift_codegen::control::ControlPlane;
use cranelift_codegen::ir::condcodes::IntCC;
use cranelift_codegen::ir::types::I64;
use cranelift_codegen::ir::{AbiParam, InstBuilder, MemFlagsData};
use cranelift_codegen::isa::{self, TargetIsa};
use cranelift_codegen::settings::{self, Configurable};
use cranelift_frontend::{FunctionBuilder, FunctionBuilderContext};
use criterion::Criterion;
use sinopia::build::{ModuleBuilder, Op, Signature, Ty};
use sinopia::{Compiler, Options};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

/// The function hashes an array. Each round is four instructions, and the loop has ten more.
const ROUNDS: std::ops::Range<i64> = 1..11;
const FACTOR: i64 = 0x9e37_79b1;

/// Gives an object, which is more than Cranelift is asked for.
fn with_sinopia(compiler: &mut Compiler) -> Result<usize> {
    let mut module = ModuleBuilder::host()?;
    let hash = module.function("hash", Signature::new(&[Ty::PTR, Ty::U64], Ty::U64));
    let mut code = module.define(hash, &["words", "count"]);
    let [words, count] = [0, 1].map(|index| code.param(index));
    let [zero, one, factor] = [0, 1, FACTOR].map(|number| code.int(Ty::U64, number));
    let [index, sum] = ["index", "sum"].map(|name| code.variable(name, zero));
    let [test, body, done] = [(); 3].map(|()| code.new_block());
    code.jump(test);
    code.switch_to(test);
    let (at, count) = (code.get(index), code.get(count));
    let has_more = code.binary(Op::Lt, at, count);
    code.branch(has_more, body, done);
    code.switch_to(body);
    let words = code.get(words);
    let address = code.element_address(Ty::U64, words, at);
    let (word, mut mixed) = (code.load(Ty::U64, address), code.get(sum));
    for round in ROUNDS {
        let distance = code.int(Ty::U64, round);
        let shifted = code.binary(Op::Shr, mixed, distance);
        mixed = code.binary(Op::Xor, mixed, shifted);
        mixed = code.binary(Op::Mul, mixed, factor);
        mixed = code.binary(Op::Add, mixed, word);
    }
    code.set(sum, mixed);
    let next = code.binary(Op::Add, at, one);
    code.set(index, next);
    code.jump(test);
    code.switch_to(done);
    let result = code.get(sum);
    code.ret(result);
    code.finish()?;
    Ok(compiler.object(module.finish()?)?.len())
}

/// Reuses both of Cranelift's contexts, as its users are told to.
fn with_cranelift(
    isa: &dyn TargetIsa,
    context: &mut Context,
    scratch: &mut FunctionBuilderContext,
) -> Result<usize> {
    context.clear();
    context.func.signature.call_conv = isa.default_call_conv();
    context.func.signature.params.extend([AbiParam::new(I64); 2]);
    context.func.signature.returns.push(AbiParam::new(I64));
    let mut code = FunctionBuilder::new(&mut context.func, scratch);
    let [entry, test, body, done] = [(); 4].map(|()| code.create_block());
    code.append_block_params_for_function_params(entry);
    code.switch_to_block(entry);
    let [words, count] = [0, 1].map(|index| code.block_params(entry)[index]);
    let [zero, one, three, factor] = [0, 1, 3, FACTOR].map(|number| code.ins().iconst(I64, number));
    let [index, sum] = [(); 2].map(|()| code.declare_var(I64));
    code.def_var(index, zero);
    code.def_var(sum, zero);
    code.ins().jump(test, &[]);
    code.switch_to_block(test);
    let at = code.use_var(index);
    let has_more = code.ins().icmp(IntCC::UnsignedLessThan, at, count);
    code.ins().brif(has_more, body, &[], done, &[]);
    code.switch_to_block(body);
    let offset = code.ins().ishl(at, three);
    let address = code.ins().iadd(words, offset);
    let (word, mut mixed) =
        (code.ins().load(I64, MemFlagsData::trusted(), address, 0), code.use_var(sum));
    for round in ROUNDS {
        let distance = code.ins().iconst(I64, round);
        let shifted = code.ins().ushr(mixed, distance);
        mixed = code.ins().bxor(mixed, shifted);
        mixed = code.ins().imul(mixed, factor);
        mixed = code.ins().iadd(mixed, word);
    }
    code.def_var(sum, mixed);
    let next = code.ins().iadd(at, one);
    code.def_var(index, next);
    code.ins().jump(test, &[]);
    code.switch_to_block(done);
    let result = code.use_var(sum);
    code.ins().return_(&[result]);
    code.seal_all_blocks();
    code.finalize(isa.frontend_config());
    let compiled =
        context.compile(isa, &mut ControlPlane::default()).map_err(|error| error.inner)?;
    Ok(compiled.code_buffer().len())
}

fn main() -> Result<()> {
    let mut compiler = Compiler::new(Options::default())?;
    let mut flags = settings::builder();
    flags.set("opt_level", "speed")?;
    flags.set("enable_verifier", "false")?;
    let isa = isa::lookup_by_name("x86_64-linux-gnu")?.finish(settings::Flags::new(flags))?;
    let (mut context, mut scratch) = (Context::new(), FunctionBuilderContext::new());

    let mut criterion = Criterion::default().configure_from_args();
    criterion.bench_function("latency/sinopia", |b| {
        b.iter(|| with_sinopia(&mut compiler).expect("it is valid"))
    });
    criterion.bench_function("latency/cranelift", |b| {
        b.iter(|| with_cranelift(&*isa, &mut context, &mut scratch).expect("it is valid"))
    });
    criterion.final_summary();
    Ok(())
}
