//! Makes a module count its branches and calls, and append the counts to a file when it ends.
//!
//! The counters lie in one datum that is already laid out as the file is, so one `write` saves them,
//! and runs at the same time do not mix.

use sinopia_ir::{
    Access, Align, Attrs, Builder, Call, Data, Function, Linkage, Module, Opcode, Relocation,
    Signature, Symbol, SymbolTraits, Type, Value,
};

use super::{Counter, MAGIC, counters, identity};

/// Linux's `O_WRONLY | O_CREAT | O_APPEND`.
const APPEND: i64 = 0o2101;
const WORD: Align = Align::natural(Type::I64);

/// Adds counters to `module`, which no pass has changed. They go to the file at `path`.
pub fn instrument(module: &mut Module, path: &[u8]) {
    let counts = module.declare_data("sinopia.profile.counts", Linkage::Internal, None);
    let mut words = vec![MAGIC, module.functions().count() as u64];
    for symbol in module.symbols.keys() {
        let Some(mut func) = module.bodies[symbol].take() else { continue };
        let counters = counters(&func);
        words.extend(identity(module, &func, &counters));
        for counter in counters {
            count(&mut func, counter, counts, words.len());
            words.push(0);
        }
        module.bodies[symbol] = Some(func);
    }
    let bytes: Vec<_> = words.into_iter().flat_map(u64::to_le_bytes).collect();
    let size = bytes.len() as u64;
    module.symbols[counts].kind = sinopia_ir::SymbolKind::Data(Some(Data {
        size,
        align: WORD,
        writable: true,
        bytes,
        relocations: Vec::new(),
    }));
    let relocations =
        vec![Relocation { offset: 0, symbol: saver(module, counts, size, path), addend: 0 }];
    let entry = Data { size: 8, align: WORD, writable: true, bytes: Vec::new(), relocations };
    let entry = module.declare_data("sinopia.profile.at_exit", Linkage::Internal, Some(entry));
    let entry = &mut module.symbols[entry];
    (entry.section, entry.traits) = (Some(".fini_array".into()), SymbolTraits::RETAINED);
}

fn count(func: &mut Function, counter: Counter, counts: Symbol, word: usize) {
    let block = match counter {
        Counter::Block(block) => block,
        Counter::Edge(edge) => func.split_edge(edge),
    };
    let (counts, first) =
        (func.symbol_address(counts), func.first(block).expect("a block has a terminator"));
    let builder = &mut Builder::before(func, first);
    let address = builder.offset(counts, 8 * word as i64);
    let old = builder.load(Type::I64, address, Access::aligned(WORD));
    let new = builder.binary_imm(Opcode::Add, old, 1);
    builder.store(address, new, Access::aligned(WORD));
}

/// The function that saves the `size` bytes of `counts`, or says why it cannot.
fn saver(module: &mut Module, counts: Symbol, size: u64, path: &[u8]) -> Symbol {
    let path = Data { size: path.len() as u64 + 1, bytes: path.into(), ..Data::default() };
    let path = module.declare_data("sinopia.profile.path", Linkage::Internal, Some(path));
    let symbol = module.declare_function(
        "sinopia.profile.save",
        Linkage::Internal,
        Signature::default(),
        Attrs::COLD,
    );
    let mut func = module.start_body(symbol);
    let (path, counts, size) =
        (func.symbol_address(path), func.symbol_address(counts), func.int(Type::I64, size as i64));
    let [flags, mode] = [APPEND, 0o666].map(|number| func.int(Type::I32, number));
    let [entry, opened, failed, done] =
        [func.entry(), func.add_block(), func.add_block(), func.add_block()];
    let builder = &mut Builder::at_end(&mut func, entry);
    let file = call_library(module, builder, "open", &[path, flags, mode], Type::I32);
    let is_open = builder.binary_imm(Opcode::Sge, file, 0);
    builder.branch(is_open, (opened, &[]), (failed, &[]));
    builder.switch_to(opened);
    let written = call_library(module, builder, "write", &[file, counts, size], Type::I64);
    call_library(module, builder, "close", &[file], Type::I32);
    let is_whole = builder.binary(Opcode::Eq, written, size);
    builder.branch(is_whole, (done, &[]), (failed, &[]));
    builder.switch_to(failed);
    call_library(module, builder, "perror", &[path], Type::VOID);
    builder.jump(done, &[]);
    builder.switch_to(done);
    builder.ret(&[]);
    module.define(func);
    symbol
}

fn call_library(
    module: &mut Module,
    builder: &mut Builder<'_>,
    name: &str,
    args: &[Value],
    result: Type,
) -> Value {
    let params: Vec<_> = args.iter().map(|&arg| builder.func.ty(arg)).collect();
    let mut signature =
        Signature::new(&params, Some(result).filter(|&ty| ty != Type::VOID).as_slice());
    signature.fixed_params = (name == "open").then_some(2);
    let symbol = match module.find_symbol(name) {
        Some(known) if module.symbols[known].linkage != Linkage::Internal => known,
        own => {
            own.into_iter().for_each(|own| module.symbols[own].name += ".local");
            module.declare_function(name, Linkage::External, signature.clone(), Attrs::empty())
        }
    };
    let call = Call {
        callee: builder.func.symbol_address(symbol),
        args,
        signature: module.intern_signature(signature.clone()),
        attrs: Attrs::empty(),
    };
    builder.call(call, &signature)
}
