//! Writes one function. Block parameters become phis.
//!
//! Values and blocks get numbers, not names, since names would slow LLVM's passes down.

use std::fmt::{self, Display, Write, from_fn};

use cranelift_entity::SecondaryMap;
use sinopia_flow::DepthFirst;
use sinopia_ir::{Block, Call, Edge, Flags, Function, Opcode, Shape, Slot, Type, Value};

use super::Writer;
use super::syntax::{
    self, attributes, constant, flags, global, joined, param, result, result_type, shaped_like, ty,
};

/// The steps that a high multiplication takes before its last.
const HIGH_PRODUCT_STEPS: u32 = 4;

/// The numbers of a function's parts. An instruction's helpers have those just before its own.
struct Numbers<'a> {
    module: &'a sinopia_ir::Module,
    func: &'a Function,
    order: DepthFirst<Block>,
    values: SecondaryMap<Value, u32>,
    blocks: SecondaryMap<Block, u32>,
    slots: SecondaryMap<Slot, Option<u32>>,
    /// A phi has one value for each predecessor, so a second edge from there needs its own block.
    detours: SecondaryMap<Edge, Option<u32>>,
}

impl<'a> Numbers<'a> {
    fn new(module: &'a sinopia_ir::Module, func: &'a Function) -> Self {
        let (values, blocks, slots, detours) = Default::default();
        let mut this =
            Self { module, func, order: DepthFirst::new(func), values, blocks, slots, detours };
        let mut count = 0;
        let mut next = |helpers: u32| {
            count += helpers + 1;
            count - 1
        };
        func.params(func.entry()).iter().for_each(|&param| this.values[param] = next(0));
        this.blocks[func.entry()] = next(0);
        for inst in func.all_insts() {
            func.for_each_use(inst, |value| {
                if let Some(slot) = func.as_slot(value) {
                    this.slots[slot] = Some(0);
                }
            });
        }
        this.slots.values_mut().flatten().for_each(|number| *number = next(0));
        let mut last_source = SecondaryMap::<Block, Option<Block>>::new();
        for &block in this.order.reverse_postorder() {
            if block != func.entry() {
                this.blocks[block] = next(0);
                func.params(block).iter().for_each(|&param| this.values[param] = next(0));
            }
            for inst in func.insts(block) {
                this.values[inst] = next(match func.opcode(inst) {
                    Opcode::Umulh | Opcode::Smulh => HIGH_PRODUCT_STEPS,
                    Opcode::Splat | Opcode::AtomicCas => 1,
                    Opcode::LanesEqual | Opcode::LanesGreater => 1,
                    Opcode::MulLowHalves => 2,
                    Opcode::Call => (func.results(inst).len() > 1).into(),
                    Opcode::Return => func.args(inst).len() as u32,
                    _ => 0,
                });
                func.results(inst).skip(1).for_each(|result| this.values[result] = next(0));
            }
            for &edge in func.succs(block) {
                let repeats = last_source[func.target(edge)].replace(block) == Some(block);
                if repeats && !func.edge_args(edge).is_empty() {
                    this.detours[edge] = Some(next(0));
                }
            }
        }
        this
    }

    fn value(&self, value: Value) -> impl Display {
        let func = self.func;
        from_fn(move |f| {
            if let Some(bits) = func.as_constant(value) {
                constant(func.ty(value), bits).fmt(f)
            } else if let Some(symbol) = func.as_symbol(value) {
                global(self.module, symbol).fmt(f)
            } else if func.opcode(value) == Opcode::Poison {
                f.write_str("poison")
            } else {
                let slot = func.as_slot(value).and_then(|slot| self.slots[slot]);
                write!(f, "%{}", slot.unwrap_or(self.values[value]))
            }
        })
    }

    fn typed(&self, value: Value) -> impl Display {
        from_fn(move |f| write!(f, "{} {}", ty(self.func.ty(value)), self.value(value)))
    }

    fn label(&self, edge: Edge) -> String {
        format!("label %{}", self.detours[edge].unwrap_or(self.blocks[self.func.target(edge)]))
    }
}

impl Writer<'_> {
    pub(super) fn function(&mut self, func: &Function) -> fmt::Result {
        let (module, numbers) = (self.module, &Numbers::new(self.module, func));
        let signature = module.signature(func.signature);
        let params =
            signature.params.iter().enumerate().map(|(n, &each)| format!("{} %{n}", param(each)));
        let params = joined(params.chain(signature.fixed_params.map(|_| "...".into())));
        let (linkage, name) = (self.linkage(func.symbol), global(module, func.symbol));
        let (result, attrs) = (result(signature), attributes(module.attrs_of(func.symbol)));
        let section = self.section(func.symbol, "");
        write!(self.out, "\ndefine {linkage} {result} {name}({params}){attrs} #0{section}")?;
        match module.symbols[func.symbol].code_align.bytes() {
            1 => writeln!(self.out, " {{")?,
            align => writeln!(self.out, " align {align} {{")?,
        }
        for &block in numbers.order.reverse_postorder() {
            writeln!(self.out, "{}:", numbers.blocks[block])?;
            if block == func.entry() { self.allocas(numbers) } else { self.phis(numbers, block) }?;
            for inst in func.insts(block) {
                self.out.push_str("  ");
                self.inst(numbers, inst)?;
                self.out.push('\n');
            }
            for &edge in func.succs(block) {
                if let Some(detour) = numbers.detours[edge] {
                    writeln!(
                        self.out,
                        "{detour}:\n  br label %{}",
                        numbers.blocks[func.target(edge)]
                    )?;
                }
            }
        }
        writeln!(self.out, "}}")
    }

    fn allocas(&mut self, numbers: &Numbers) -> fmt::Result {
        for (slot, data) in &numbers.func.slots {
            if let Some(number) = numbers.slots[slot] {
                let (size, align) = (data.size, data.align.bytes());
                writeln!(self.out, "  %{number} = alloca [{size} x i8], align {align}")?;
            }
        }
        Ok(())
    }

    fn phis(&mut self, numbers: &Numbers, block: Block) -> fmt::Result {
        let func = numbers.func;
        for &param in func.params(block) {
            let taken = func
                .incoming(param)
                .filter(|&(edge, _)| numbers.order.is_reachable(func.source(edge)));
            let incoming = joined(taken.map(|(edge, value)| {
                let from = numbers.detours[edge].unwrap_or(numbers.blocks[func.source(edge)]);
                format!("[{}, %{from}]", numbers.value(value))
            }));
            writeln!(
                self.out,
                "  {} = phi {} {incoming}",
                numbers.value(param),
                ty(func.ty(param))
            )?;
        }
        Ok(())
    }

    fn inst(&mut self, numbers: &Numbers, inst: Value) -> fmt::Result {
        use Opcode::*;
        let func = numbers.func;
        let (opcode, args) = (func.opcode(inst), func.args(inst));
        match opcode {
            _ if let Some(call) = func.as_call(inst) => return self.call(numbers, inst, call),
            _ if opcode.is_terminator() => return self.terminator(numbers, inst),
            Umulh | Smulh => return self.high_product(numbers, inst),
            Splat | AtomicCas => return self.two_steps(numbers, inst),
            InterleaveLow | InterleaveHigh | EvenLanes | LanesEqual | LanesGreater
            | MulLowHalves => {
                return self.across_lanes(numbers, inst);
            }
            Fence => return write!(self.out, "fence seq_cst"),
            LightFence => return write!(self.out, "fence acq_rel"),
            Barrier => return write!(self.out, r#"call void asm sideeffect "", "~{{memory}}"()"#),
            _ if func.ty(inst) != Type::VOID => write!(self.out, "{} = ", numbers.value(inst))?,
            _ => {}
        }
        if let Some(done) = self.intrinsic(numbers, inst) {
            return done;
        }
        let (name, flags, result) = (opcode.name(), flags(func.flags(inst)), ty(func.ty(inst)));
        let (first, last) = (numbers.typed(args[0]), args[args.len() - 1]);
        let (bare_last, last) = (numbers.value(last), numbers.typed(last));
        match opcode.shape() {
            Shape::Compare(_) if opcode.is_int_compare() => {
                write!(self.out, "icmp {name} {first}, {bare_last}")
            }
            Shape::Compare(_) => write!(self.out, "fcmp {} {first}, {bare_last}", &name[1..]),
            Shape::Binary(_) => write!(self.out, "{name}{flags} {first}, {bare_last}"),
            Shape::Cast(..) => write!(self.out, "{name}{flags} {first} to {result}"),
            Shape::Load => write!(self.out, "load{flags} {result}, {first}"),
            Shape::Store => write!(self.out, "store{flags} {last}, {first}"),
            Shape::Atomic(_) => {
                let operation = if opcode == AtomicAdd { "add" } else { "xchg" };
                write!(self.out, "atomicrmw {operation} {first}, {last} seq_cst")
            }
            Shape::ExtractLane | Shape::InsertLane => {
                let index = func.as_constant(args[args.len() - 1]).unwrap_or(0) as u32;
                let others = joined(args[..args.len() - 1].iter().map(|&arg| numbers.typed(arg)));
                let (name, index) =
                    (name.replace("_lane", "element"), index % func.ty(args[0]).lanes());
                write!(self.out, "{name} {others}, i32 {index}")
            }
            _ if opcode == Alloca => write!(self.out, "alloca i8, {first}, align 16"),
            _ if opcode == Ptradd => write!(self.out, "getelementptr{flags} i8, {first}, {last}"),
            _ => write!(self.out, "{name} {}", joined(args.iter().map(|&arg| numbers.typed(arg)))),
        }?;
        if opcode.has_access() {
            let access = func.access(inst);
            write!(self.out, ", align {}", access.align.bytes())?;
            if let Some(node) = access.tag.map(|tag| self.tags[tag]) {
                let node = self.node(format!("!{node}, !{node}, i64 0"));
                write!(self.out, ", !tbaa !{node}")?;
            }
        }
        Ok(())
    }

    /// Writes `inst` as a call, if LLVM has it as an intrinsic.
    fn intrinsic(&mut self, numbers: &Numbers, inst: Value) -> Option<fmt::Result> {
        use Opcode::*;
        let func = numbers.func;
        let (opcode, own, result) = (func.opcode(inst), func.args(inst), func.ty(inst));
        let arg = |value: Value| {
            let is_address = opcode.has_access() && func.ty(value) == Type::PTR;
            let align = is_address.then(|| format!("align {} ", func.access(inst).align.bytes()));
            (func.ty(value), format!("{}{}", align.unwrap_or_default(), numbers.value(value)))
        };
        let all = || own.iter().copied().map(arg);
        let with = |flag| {
            all().chain([(Type::I1, func.flags(inst).intersects(flag).to_string())]).collect()
        };
        let (name, args): (_, Vec<_>) = match opcode {
            Smin | Smax | Umin | Umax | Bswap | Sqrt | Fabs => (opcode.name(), all().collect()),
            Popcnt => ("ctpop", all().collect()),
            Abs => ("abs", with(Flags::NSW)),
            Clz => ("ctlz", with(Flags::empty())),
            Ctz => ("cttz", with(Flags::empty())),
            Rotl => ("fshl", all().take(1).chain(all()).collect()),
            Rotr => ("fshr", all().take(1).chain(all()).collect()),
            Memcpy => ("memcpy.p0.p0.i64", with(Flags::VOLATILE)),
            Memmove => ("memmove.p0.p0.i64", with(Flags::VOLATILE)),
            Memset => ("memset.p0.i64", with(Flags::VOLATILE)),
            StackSave => ("stacksave", Vec::new()),
            FrameAddress => ("frameaddress", vec![(Type::I32, "0".into())]),
            StackRestore => ("stackrestore.p0", all().collect()),
            VaStart => ("va_start.p0", all().collect()),
            Trap => ("trap", Vec::new()),
            LifetimeStart | LifetimeEnd => {
                let size = (Type::I64, func.slots[func.as_slot(own[0])?].size.to_string());
                let name =
                    if opcode == LifetimeStart { "lifetime.start.p0" } else { "lifetime.end.p0" };
                (name, [size].into_iter().chain(all()).collect())
            }
            _ => return None,
        };
        let suffix = match result {
            Type::VOID => String::new(),
            Type::PTR => ".p0".into(),
            _ if result.is_vector() => format!(".v{}{}", result.lanes(), result.lane()),
            _ => format!(".{result}"),
        };
        let callee = format!("{} @llvm.{name}{suffix}", ty(result));
        self.intrinsics.insert(format!("{callee}({})", joined(args.iter().map(|arg| ty(arg.0)))));
        let args = joined(args.iter().map(|(each, value)| format!("{} {value}", ty(*each))));
        Some(write!(self.out, "call {callee}({args})"))
    }

    /// Writes a `splat` or an `atomic_cas`.
    fn two_steps(&mut self, numbers: &Numbers, inst: Value) -> fmt::Result {
        let (own, result) = (numbers.func.ty(inst), numbers.values[inst]);
        let args = joined(numbers.func.args(inst).iter().map(|&arg| numbers.typed(arg)));
        let (whole, step) = (ty(own), result - 1);
        if own.is_vector() {
            let mask = shaped_like(own, "i32".into());
            write!(self.out, "%{step} = insertelement {whole} poison, {args}, i32 0\n  ")?;
            write!(
                self.out,
                "%{result} = shufflevector {whole} %{step}, {whole} poison, {mask} zeroinitializer"
            )
        } else {
            write!(self.out, "%{step} = cmpxchg {args} seq_cst seq_cst\n  ")?;
            write!(self.out, "%{result} = extractvalue {{ {whole}, i1 }} %{step}, 0")
        }
    }

    /// Writes one of the operations that exist only on vectors.
    fn across_lanes(&mut self, numbers: &Numbers, inst: Value) -> fmt::Result {
        let func = numbers.func;
        let (opcode, from, result) =
            (func.opcode(inst), func.ty(func.arg(inst, 0)), numbers.values[inst]);
        let ([a, b], whole) = ([0, 1].map(|index| numbers.value(func.arg(inst, index))), ty(from));
        let (lanes, step) = (from.lanes(), result - 1);
        let predicate = match (opcode, from.lane().is_float()) {
            (Opcode::MulLowHalves, _) => {
                let (first, low) = (step - 1, "splat (i64 4294967295)");
                write!(
                    self.out,
                    "%{first} = and {whole} {a}, {low}\n  %{step} = and {whole} {b}, {low}\n  "
                )?;
                return write!(self.out, "%{result} = mul {whole} %{first}, %{step}");
            }
            (Opcode::LanesEqual, false) => "icmp eq",
            (Opcode::LanesEqual, true) => "fcmp oeq",
            (Opcode::LanesGreater, false) => "icmp sgt",
            (Opcode::LanesGreater, true) => "fcmp ogt",
            _ => {
                let source = |lane| match opcode {
                    Opcode::EvenLanes => 2 * lane,
                    Opcode::InterleaveLow => lane / 2 + lane % 2 * lanes,
                    _ => (lanes + lane) / 2 + lane % 2 * lanes,
                };
                let mask = joined((0..lanes).map(|lane| format!("i32 {}", source(lane))));
                return write!(
                    self.out,
                    "%{result} = shufflevector {whole} {a}, {whole} {b}, <{lanes} x i32> <{mask}>"
                );
            }
        };
        let (truths, [ones, zeros]) =
            (shaped_like(from, "i1".into()), [u128::MAX, 0].map(|bits| constant(from, bits)));
        write!(self.out, "%{step} = {predicate} {whole} {a}, {b}\n  ")?;
        write!(self.out, "%{result} = select {truths} %{step}, {whole} {ones}, {whole} {zeros}")
    }

    fn high_product(&mut self, numbers: &Numbers, inst: Value) -> fmt::Result {
        let func = numbers.func;
        let extend = if func.opcode(inst) == Opcode::Smulh { "sext" } else { "zext" };
        let (bits, first) =
            (func.ty(inst).lane().bits(), numbers.values[inst] - HIGH_PRODUCT_STEPS);
        let [a, b, product, high, result] = std::array::from_fn(|step| first + step as u32);
        let (own, lane) = (func.ty(inst), format!("i{}", 2 * bits));
        let count =
            if own.is_vector() { format!("splat ({lane} {bits})") } else { bits.to_string() };
        let wide = shaped_like(own, lane);
        for (number, &arg) in [a, b].iter().zip(func.args(inst)) {
            write!(self.out, "%{number} = {extend} {} to {wide}\n  ", numbers.typed(arg))?;
        }
        write!(self.out, "%{product} = mul {wide} %{a}, %{b}\n  ")?;
        write!(self.out, "%{high} = lshr {wide} %{product}, {count}\n  ")?;
        write!(self.out, "%{result} = trunc {wide} %{high} to {}", ty(own))
    }

    fn call(&mut self, numbers: &Numbers, inst: Value, call: Call) -> fmt::Result {
        let signature = self.module.signature(call.signature);
        let is_tuple = signature.results.len() > 1;
        let whole = numbers.values[inst] - u32::from(is_tuple);
        if !signature.results.is_empty() || syntax::returns_first_param(signature) {
            write!(self.out, "%{whole} = ")?;
        }
        write!(self.out, "call {} ", result(signature))?;
        if let Some(fixed) = signature.fixed_params {
            let types =
                signature.params[..fixed as usize].iter().map(|each| ty(each.ty).to_string());
            write!(self.out, "({}) ", joined(types.chain(["...".into()])))?;
        }
        let args = signature.params.iter().zip(call.args);
        let args =
            joined(args.map(|(&each, &arg)| format!("{} {}", param(each), numbers.value(arg))));
        write!(self.out, "{}({args}){}", numbers.value(call.callee), attributes(call.attrs))?;
        for (index, part) in numbers.func.results(inst).enumerate().filter(|_| is_tuple) {
            let (part, tuple) = (numbers.value(part), result_type(signature));
            write!(self.out, "\n  {part} = extractvalue {tuple} %{whole}, {index}")?;
        }
        Ok(())
    }

    fn terminator(&mut self, numbers: &Numbers, inst: Value) -> fmt::Result {
        let func = numbers.func;
        let (args, edges) = (func.args(inst), func.succs(func.block_of(inst)));
        let label = |index: usize| numbers.label(edges[index]);
        match func.opcode(inst) {
            Opcode::Jump => write!(self.out, "br {}", label(0))?,
            Opcode::Branch => {
                write!(self.out, "br {}, {}, {}", numbers.typed(args[0]), label(0), label(1))?
            }
            Opcode::Switch => {
                writeln!(self.out, "switch {}, {} [", numbers.typed(args[0]), label(0))?;
                for (index, &case) in args.iter().enumerate().skip(1) {
                    writeln!(self.out, "    {}, {}", numbers.typed(case), label(index))?;
                }
                self.out.push_str("  ]");
            }
            Opcode::Return => self.ret(numbers, inst)?,
            _ => self.out.push_str("unreachable"),
        }
        if edges.len() > 1 && edges.iter().any(|&edge| func.weight(edge) != 0) {
            let weights = joined(edges.iter().map(|&edge| format!("i32 {}", func.weight(edge))));
            let node = self.node(format!("!\"branch_weights\", {weights}"));
            write!(self.out, ", !prof !{node}")?;
        }
        Ok(())
    }

    fn ret(&mut self, numbers: &Numbers, inst: Value) -> fmt::Result {
        let signature = self.module.signature(numbers.func.signature);
        match numbers.func.args(inst) {
            [] if syntax::returns_first_param(signature) => write!(self.out, "ret ptr %0"),
            [] => write!(self.out, "ret void"),
            &[only] => write!(self.out, "ret {}", numbers.typed(only)),
            parts => {
                let (tuple, mut so_far) = (result_type(signature), String::from("poison"));
                for (index, &part) in parts.iter().enumerate() {
                    let next = format!("%{}", numbers.values[inst] as usize - parts.len() + index);
                    let part = numbers.typed(part);
                    write!(self.out, "{next} = insertvalue {tuple} {so_far}, {part}, {index}\n  ")?;
                    so_far = next;
                }
                write!(self.out, "ret {tuple} {so_far}")
            }
        }
    }
}
