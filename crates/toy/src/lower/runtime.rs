//! `print` and traps, which need nothing but libc.
//!
//! The program may have its own use for the names of libc's functions. A private item is renamed.
//! An `extern` shares the symbol, whatever its signature, since each call states its own. A `pub`
//! item takes the name over, so then the same service is reached under another name.

use super::Unit;
use super::calls::emit_call;
use super::function::Lowering;
use crate::arithmetic;
use crate::check::{Constant, Meaning};
use crate::syntax::ast::{ExprId, Item};
use crate::types::Type;
use rustc_hash::FxHashMap;
use sinopia_abi::CType;
use sinopia_ir::diagnostic::Diagnostic;
use sinopia_ir::{self as ir, Attrs, Builder, Linkage, Opcode, Signature, Symbol, Value};

/// The odds that a check passes, as LLVM weighs a path to a function that never returns.
const CHECK_PASSES: u32 = (1 << 20) - 1;
const TRAP_STATUS: i64 = 101;
const STANDARD_ERROR: i64 = 2;
const TRAP_ATTRS: Attrs = Attrs::COLD.union(Attrs::NORETURN).union(Attrs::NOINLINE);

/// A function of libc that generated code calls by name.
struct Service {
    /// Its name, and the one to use when the program has taken that.
    names: [&'static str; 2],
    /// Its parameters before any `...`.
    fixed: &'static [ir::Type],
    variadic: bool,
    attrs: Attrs,
}

const PRINTF: Service = Service {
    names: ["printf", "_IO_printf"],
    fixed: &[ir::Type::PTR],
    variadic: true,
    attrs: Attrs::empty(),
};
const FFLUSH: Service = Service { names: ["fflush", "fflush_unlocked"], variadic: false, ..PRINTF };
const DPRINTF: Service =
    Service { names: ["dprintf", ""], fixed: &[ir::Type::I32, ir::Type::PTR], ..PRINTF };
const CHECKED_DPRINTF: Service = Service {
    names: ["__dprintf_chk", ""],
    fixed: &[ir::Type::I32, ir::Type::I32, ir::Type::PTR],
    ..PRINTF
};
const EXIT: Service = Service {
    names: ["exit", "_exit"],
    fixed: &[ir::Type::I32],
    variadic: false,
    attrs: Attrs::NORETURN,
};
const SERVICES: [Service; 5] = [PRINTF, FFLUSH, DPRINTF, CHECKED_DPRINTF, EXIT];

/// What a back end may call for a copy or a fill.
const BLOCK_FUNCTIONS: [&str; 3] = ["memcpy", "memmove", "memset"];

#[derive(Clone, Copy)]
pub(super) enum Trap {
    Division,
    Index,
}

impl Trap {
    pub(super) const COUNT: usize = 2;
}

#[derive(Default)]
pub(super) struct Runtime {
    /// The symbols that have the name of a service.
    symbols: FxHashMap<&'static str, Symbol>,
    /// The names of services that `pub` items have.
    taken: Vec<&'static str>,
    traps: [Option<Symbol>; Trap::COUNT],
}

impl Unit {
    /// Sees to it that the item at `symbol` does not capture calls that are meant for libc.
    pub(super) fn make_way_for_libc(&mut self, symbol: Symbol, item: &Item) -> Option<Diagnostic> {
        let data = &mut self.module.symbols[symbol];
        let mut needed = SERVICES.iter().flat_map(|service| service.names).chain(BLOCK_FUNCTIONS);
        let name = needed.find(|&name| name == data.name)?;
        if data.linkage == Linkage::Internal {
            data.name.push_str(".local");
            return None;
        } else if !item.public {
            self.runtime.symbols.insert(name, symbol);
            return None;
        }
        self.runtime.taken.push(name);
        let is_taken = |name: &str| self.runtime.taken.contains(&name);
        let stranded = SERVICES.iter().any(|service| service.names.into_iter().all(is_taken))
            || [DPRINTF, CHECKED_DPRINTF].iter().all(|service| is_taken(service.names[0]));
        // As in C, a program may bring its own `memcpy`.
        let unfit = BLOCK_FUNCTIONS.contains(&name)
            && self.module.signature_of(symbol).is_none_or(|signature| {
                let params = &self.module.signature(signature).params;
                !matches!(params[..], [to, _, size] if to.ty == ir::Type::PTR && size.ty == ir::Type::I64)
            });
        (stranded || unfit).then(|| {
            let message = format!(
                "`{name}` cannot be `pub`: it would replace libc's, which compiled code calls"
            );
            Diagnostic::new(item.ident.span, message)
        })
    }

    fn call_service(&mut self, builder: &mut Builder, service: &Service, args: &[Value]) {
        let scalar = |ty| CType::Scalar { ty, signed: true };
        let result = (service.attrs != Attrs::NORETURN).then_some(scalar(ir::Type::I32));
        let fixed = service.variadic.then_some(service.fixed.len());
        let lower = |params: Vec<CType>| self.abi.lower(&params, result.as_ref(), fixed);
        let name = service.names[usize::from(self.runtime.taken.contains(&service.names[0]))];
        let symbol = *self.runtime.symbols.entry(name).or_insert_with(|| {
            let signature = lower(service.fixed.iter().copied().map(scalar).collect()).signature;
            self.module.declare_function(name, Linkage::External, signature, service.attrs)
        });
        let lowered = lower(args.iter().map(|&arg| scalar(builder.func.ty(arg))).collect());
        let callee = (builder.func.symbol_address(symbol), service.attrs);
        emit_call(builder, &mut self.module, callee, &lowered, None, args);
    }

    /// The function that reports `trap` at the line that it is given, and ends the program.
    fn trap_function(&mut self, trap: Trap) -> Symbol {
        if let Some(symbol) = self.runtime.traps[trap as usize] {
            return symbol;
        }
        let (name, message) = match trap {
            Trap::Division => ("trap.division", "division by zero"),
            Trap::Index => ("trap.index", "index out of range"),
        };
        let signature = Signature::new(&[ir::Type::I32], &[]);
        let symbol = self.module.declare_function(name, Linkage::Internal, signature, TRAP_ATTRS);
        let path = self.module.files[self.file].replace('%', "%%");
        let format = self.text(format!("{path}:%d: {message}\n").as_bytes());

        let mut func = self.module.start_body(symbol);
        let entry = func.entry();
        let (line, format) = (func.params(entry)[0], func.symbol_address(format));
        let every_stream = func.int(ir::Type::PTR, 0);
        let [stream, status, unchecked] =
            [STANDARD_ERROR, TRAP_STATUS, 0].map(|number| func.int(ir::Type::I32, number));
        let builder = &mut Builder::at_end(&mut func, entry);
        self.call_service(builder, &FFLUSH, &[every_stream]);
        if self.runtime.taken.contains(&DPRINTF.names[0]) {
            self.call_service(builder, &CHECKED_DPRINTF, &[stream, unchecked, format, line]);
        } else {
            self.call_service(builder, &DPRINTF, &[stream, format, line]);
        }
        self.call_service(builder, &EXIT, &[status]);
        builder.unreachable();
        self.module.define(func);
        *self.runtime.traps[trap as usize].insert(symbol)
    }
}

impl Lowering<'_, '_> {
    /// Goes on only if `condition` holds; otherwise traps, at the current line.
    pub(super) fn trap_unless(&mut self, condition: Value, trap: Trap) {
        if self.builder.func.as_constant(condition) == Some(1) {
            return;
        }
        let (check, line) = (self.builder.block(), self.builder.position.line);
        let passed = self.new_block();
        let failed = match self.traps[trap as usize] {
            Some((known, block)) if known == line => block,
            _ => self.trap_block(trap, line),
        };
        self.builder.switch_to(check);
        let edges = self.builder.branch(condition, (passed, &[]), (failed, &[]));
        self.builder.func.set_weight(edges[0], CHECK_PASSES);
        self.builder.func.set_weight(edges[1], 1);
        self.builder.switch_to(passed);
    }

    fn trap_block(&mut self, trap: Trap, line: u32) -> ir::Block {
        let block = self.new_block();
        self.traps[trap as usize] = Some((line, block));
        self.builder.switch_to(block);
        let symbol = self.unit.trap_function(trap);
        let signature = self.unit.module.signature_of(symbol).expect("it is a function");
        let callee = self.builder.func.symbol_address(symbol);
        let args = &[self.builder.func.int(ir::Type::I32, line.into())];
        let call = ir::Call { callee, args, signature, attrs: TRAP_ATTRS };
        self.builder.call(call, self.unit.module.signature(signature));
        self.builder.unreachable();
        block
    }

    fn text(&mut self, text: &[u8]) -> Value {
        self.builder.func.symbol_address(self.unit.text(text))
    }

    /// Writes a line with one call of `printf`.
    pub(super) fn print(&mut self, args: &[ExprId], at: u32) {
        let mut format = Vec::new();
        let mut values = Vec::new();
        for (index, &arg) in args.iter().enumerate() {
            format.extend(b" ".iter().filter(|_| index > 0));
            if let Meaning::Constant(Constant::Text(text)) = self.facts.exprs[arg].meaning {
                let text = self.facts.program.texts[text as usize].iter();
                for &byte in text.take_while(|&&byte| byte != 0) {
                    format.extend(std::iter::repeat_n(byte, if byte == b'%' { 2 } else { 1 }));
                }
            } else {
                let (conversion, value) = self.printable(arg);
                format.extend(conversion.bytes());
                values.push(value);
            }
        }
        format.push(b'\n');
        values.insert(0, self.text(&format));
        self.locate(at);
        self.unit.call_service(&mut self.builder, &PRINTF, &values);
    }

    /// The conversion that prints `arg`, and the value that goes with it.
    fn printable(&mut self, arg: ExprId) -> (&'static str, Value) {
        let (mut value, ty) = (self.scalar(arg), self.facts.exprs[arg].ty);
        if self.facts.types[ty] == Type::Bool {
            let (yes, no) = (self.text(b"true"), self.text(b"false"));
            return ("%s", arithmetic::select(&mut self.builder, value, yes, no));
        }
        let promoted = self.promote(&mut value, ty);
        match self.facts.types[promoted] {
            Type::Integer { bits: 64, signed } => (if signed { "%ld" } else { "%lu" }, value),
            Type::Integer { signed, .. } => (if signed { "%d" } else { "%u" }, value),
            Type::Float { .. } => {
                // `printf` shows the sign of a NaN, which the language leaves open.
                let is_nan = arithmetic::compare(&mut self.builder, Opcode::Funo, value, value);
                let (flags, ty) = (ir::Flags::empty(), ir::Type::F64);
                let unsigned =
                    arithmetic::fold(&mut self.builder, Opcode::Fabs, flags, ty, &[value]);
                ("%.6f", arithmetic::select(&mut self.builder, is_nan, unsigned, value))
            }
            _ => ("%s", value),
        }
    }
}
