//! Constants, operators and conversions. The types of the operands choose the instruction.

use sinopia_ir::{Flags, Opcode, Type};

use crate::function::Site;
use crate::{Checked, FunctionBuilder, Ty, Value, require};

macro_rules! operators {
    ($($(#[$doc:meta])* $op:ident $name:literal $signed:ident $unsigned:ident $($float:ident)?;)*) => {
        /// An operator on two values of one type.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Op {
            $($(#[$doc])* $op,)*
        }

        impl Op {
            /// Its name, and its opcodes for signed integers, unsigned ones and perhaps floats.
            fn row(self) -> (&'static str, &'static [Opcode]) {
                match self {
                    $(Self::$op => ($name, &[Opcode::$signed, Opcode::$unsigned, $(Opcode::$float)?]),)*
                }
            }
        }
    };
}

operators! {
    /// `+`. Integers wrap, here and in the next two.
    Add "add" Add Add Fadd;
    /// `-`.
    Sub "sub" Sub Sub Fsub;
    /// `*`.
    Mul "mul" Mul Mul Fmul;
    /// `/`. On integers it rounds toward zero, and is undefined by zero or if it overflows.
    Div "div" Sdiv Udiv Fdiv;
    /// `%` of integers, which is undefined where `/` is.
    Rem "rem" Srem Urem;
    /// `&` of integers or truth values.
    And "and" And And;
    /// `|`.
    Or "or" Or Or;
    /// `^`.
    Xor "xor" Xor Xor;
    /// `<<`, by the count modulo the width.
    Shl "shl" Shl Shl;
    /// `>>`, by the count modulo the width. A signed integer keeps its sign.
    Shr "shr" Ashr Lshr;
    /// `==`. The comparisons take pointers too, and give a [`Ty::BOOL`].
    Eq "eq" Eq Eq Foeq;
    /// `!=`, the only comparison that is true of a NaN.
    Ne "ne" Ne Ne Fune;
    /// `<`.
    Lt "lt" Slt Ult Folt;
    /// `<=`.
    Le "le" Sle Ule Fole;
    /// `>`.
    Gt "gt" Sgt Ugt Fogt;
    /// `>=`.
    Ge "ge" Sge Uge Foge;
}

impl Site<'_> {
    pub(crate) fn convert(&mut self, value: Value, ty: Ty) -> Checked<Value> {
        let [from, to] =
            [value.ty(), ty].map(|ty| self.module.expect_kind(ty, "a scalar", |_| true));
        let (from, to, mut raw) = (from?, to?, self.unwrap(value, value.ty())?);
        let is_mixed = [from, to].contains(&Type::PTR) && (from.is_float() || to.is_float());
        require(!is_mixed, || format!("there is no conversion from {from} to {to}"))?;
        let (builder, signed) = (&mut self.builder(), value.ty().is_signed());
        raw = match (from.is_float(), to.is_float()) {
            _ if from == to => raw,
            (is_float, _) if to == Type::I1 => {
                builder.binary_imm(if is_float { Opcode::Fune } else { Opcode::Ne }, raw, 0)
            }
            (true, true) => {
                builder.cast(if to == Type::F64 { Opcode::Fpext } else { Opcode::Fptrunc }, to, raw)
            }
            (false, true) => {
                builder.cast(if signed { Opcode::Sitofp } else { Opcode::Uitofp }, to, raw)
            }
            (true, false) => {
                let rounded = builder.cast(
                    if ty.is_signed() { Opcode::Fptosi } else { Opcode::Fptoui },
                    to,
                    raw,
                );
                builder.unary(Opcode::Freeze, rounded)
            }
            (false, false) => {
                raw = builder.reinterpret(raw, Type::int(from.bits()));
                raw = builder.resize(raw, Type::int(to.bits()), signed);
                builder.reinterpret(raw, to)
            }
        };
        Ok(self.wrap(raw, ty))
    }
}

impl FunctionBuilder<'_> {
    /// An integer, a truth value or an absolute address, wrapped to `ty`.
    #[track_caller]
    pub fn int(&mut self, ty: Ty, number: i64) -> Value {
        self.attempt("int", |site| {
            let scalar = site.module.expect_kind(ty, "an integer type", |ty| !ty.is_float())?;
            let constant = site.body.func.int(scalar, number);
            Ok(site.wrap(constant, ty))
        })
    }

    /// The float of type `ty` that is nearest to `number`.
    #[track_caller]
    pub fn float(&mut self, ty: Ty, number: f64) -> Value {
        self.attempt("float", |site| {
            let scalar = site.module.expect_kind(ty, "a float type", Type::is_float)?;
            let constant = site.body.func.float(scalar, number);
            Ok(site.wrap(constant, ty))
        })
    }

    /// `a` and `b` under `op`.
    #[track_caller]
    pub fn binary(&mut self, op: Op, a: Value, b: Value) -> Value {
        let (name, opcodes) = op.row();
        self.append(name, |site| {
            let (ty, compares) = (a.ty(), opcodes[0].is_int_compare());
            let fits = |ty: Type| ty.is_int() || compares || (ty.is_float() && opcodes.len() > 2);
            let scalar = site.module.expect_kind(
                ty,
                if opcodes.len() > 2 { "a number" } else { "an integer" },
                fits,
            )?;
            let (a, mut b) = (site.unwrap(a, ty)?, site.unwrap(b, ty)?);
            if matches!(op, Op::Shl | Op::Shr) {
                let (mut builder, mask) = (site.builder(), i64::from(scalar.bits()) - 1);
                b = match builder.func.as_int(b) {
                    Some(count) => builder.func.int(scalar, count & mask),
                    None => builder.binary_imm(Opcode::And, b, mask),
                };
            }
            let opcode = opcodes[if scalar.is_float() { 2 } else { usize::from(!ty.is_signed()) }];
            let result = site.builder().binary(opcode, a, b);
            Ok(site.wrap(result, if compares { Ty::BOOL } else { ty }))
        })
    }

    /// `-value`.
    #[track_caller]
    pub fn negate(&mut self, value: Value) -> Value {
        self.append("negate", |site| {
            let scalar = site.module.expect_kind(value.ty(), "a number", |ty| ty != Type::PTR)?;
            let raw = site.unwrap(value, value.ty())?;
            let result = match scalar.is_float() {
                true => site.builder().unary(Opcode::Fneg, raw),
                false => site.builder().binary_imm(Opcode::Mul, raw, -1),
            };
            Ok(site.wrap(result, value.ty()))
        })
    }

    /// An integer or a truth value with each bit flipped.
    #[track_caller]
    pub fn not(&mut self, value: Value) -> Value {
        self.append("not", |site| {
            site.module.expect_kind(value.ty(), "an integer", Type::is_int)?;
            let raw = site.unwrap(value, value.ty())?;
            let result = site.builder().binary_imm(Opcode::Xor, raw, -1);
            Ok(site.wrap(result, value.ty()))
        })
    }

    /// The scalar `value` as a `ty`, as a cast in C would give it. A float that is out of range
    /// becomes an arbitrary integer.
    #[track_caller]
    pub fn convert(&mut self, value: Value, ty: Ty) -> Value {
        self.append("convert", |site| site.convert(value, ty))
    }

    /// `if_true` or `if_false`, by `condition`.
    #[track_caller]
    pub fn select(&mut self, condition: Value, if_true: Value, if_false: Value) -> Value {
        self.append("select", |site| {
            let (condition, ty) = (site.unwrap(condition, Ty::BOOL)?, if_true.ty());
            let (yes, no) = (site.unwrap(if_true, ty)?, site.unwrap(if_false, ty)?);
            let chosen = site.builder().select(condition, yes, no);
            // An aggregate must not change when the one that was chosen is computed again.
            if site.module.scalar(ty)?.is_none() {
                site.load(ty, chosen)
            } else {
                Ok(site.wrap(chosen, ty))
            }
        })
    }

    /// Any other computation or atomic operation of the IR, such as [`Opcode::Sqrt`],
    /// [`Opcode::Popcnt`] or [`Opcode::AtomicAdd`], on scalars. `finish` checks its types.
    #[track_caller]
    pub fn operation(&mut self, opcode: Opcode, ty: Ty, operands: &[Value]) -> Value {
        self.append(opcode.name(), |site| {
            let is_atomic = (Opcode::AtomicAdd..=Opcode::Barrier).contains(&opcode);
            require(opcode.is_pure() || is_atomic, || "it has a method of its own".into())?;
            let count = opcode.arity().unwrap_or(0);
            require(operands.len() == count, || {
                format!("expected {count} operands, found {}", operands.len())
            })?;
            let scalar = |ty| site.module.expect_kind(ty, "a scalar", |_| true);
            let operands =
                operands.iter().map(|&each| scalar(each.ty()).and(site.unwrap(each, each.ty())));
            let operands = operands.collect::<Checked<Vec<_>>>()?;
            let result = if ty == Ty::VOID { Type::VOID } else { scalar(ty)? };
            let result = site.builder().inst(opcode, Flags::empty(), result, &operands);
            Ok(site.wrap(result, ty))
        })
    }
}
