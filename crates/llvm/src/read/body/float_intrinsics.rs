//! Intrinsics on floats: a few operations each, or a call of the maths library.

use sinopia_ir::{
    Access, Align, Attrs, Builder, Opcode, Param, Passing, Signature, SlotData, Type, Value,
};

use super::intrinsics::base_name;
use super::{Body, Values, one};
use crate::read::cursor::Parsed;
use crate::read::outline::Outline;

/// The intrinsics that the C library has under the same name.
const SAME_IN_C: [&str; 36] = [
    "floor",
    "ceil",
    "trunc",
    "rint",
    "nearbyint",
    "round",
    "roundeven",
    "lround",
    "llround",
    "lrint",
    "llrint",
    "sqrt",
    "sin",
    "cos",
    "tan",
    "asin",
    "acos",
    "atan",
    "atan2",
    "sinh",
    "cosh",
    "tanh",
    "exp",
    "exp2",
    "exp10",
    "log",
    "log2",
    "log10",
    "pow",
    "fma",
    "ldexp",
    "frexp",
    "modf",
    "fmod",
    "cbrt",
    "hypot",
];

const FLOATS: [Type; 4] = [Type::F32, Type::F64, Type::F80, Type::F128];

/// The function that computes `intrinsic` for `ty`.
fn library_name(outline: &Outline<'_>, intrinsic: &str, ty: Type) -> Option<String> {
    let place = FLOATS.iter().position(|&float| float == ty)?;
    let suffix = ["f", "", "l", if outline.is_x86_64() { "f128" } else { "l" }][place];
    match intrinsic {
        "powi" => Some(format!("__powi{}f2", ["s", "d", "x", "t"][place])),
        "minnum" | "maxnum" => Some(format!("f{}{suffix}", &intrinsic[..3])),
        _ => SAME_IN_C.contains(&intrinsic).then(|| format!("{intrinsic}{suffix}")),
    }
}

/// Whether the module has its own version of that function, which may well use a wider one.
fn defines(outline: &Outline<'_>, intrinsic: &str, ty: Type) -> bool {
    library_name(outline, intrinsic, ty).is_some_and(|name| outline.lengths.contains_key(&*name))
}

/// The functions that a module which declares these `intrinsics` may come to call.
pub(in crate::read) fn library_functions<'a>(
    outline: &Outline<'_>,
    intrinsics: impl Iterator<Item = &'a str>,
) -> Vec<String> {
    let has_remainder = memchr::memmem::find(outline.text.as_bytes(), b" frem ").is_some();
    let names = intrinsics.map(base_name).chain(has_remainder.then_some("fmod"));
    names
        .flat_map(|name| FLOATS.into_iter().filter_map(move |ty| library_name(outline, name, ty)))
        .collect()
}

impl Body<'_, '_> {
    pub(super) fn float_remainder(&mut self) -> Parsed<Values> {
        self.flags();
        let (ty, dividend) = self.typed_operand()?;
        self.cursor.expect(b',')?;
        let divisor = self.operand(ty)?;
        self.lane_by_lane(ty, &[dividend, divisor], |body, pair| {
            body.library_call("fmod", body.builder.func.ty(pair[0]), pair)
                .map_or_else(|| body.cursor.expected("floats"), Ok)
        })
    }

    /// The results of the intrinsic `name`, of which the first is a `ty`; none if it is not known.
    pub(super) fn float_intrinsic(
        &mut self,
        name: &str,
        ty: Type,
        operands: &[Value],
    ) -> Option<Values> {
        let builder = &mut self.builder;
        let from = Some(builder.func.ty(operands[0])).filter(|from| from.is_float())?;
        Some(one(match (name, operands) {
            ("fabs", &[x]) => builder.unary(Opcode::Fabs, x),
            ("sqrt", &[x]) if from.bits() <= 64 => builder.unary(Opcode::Sqrt, x),
            // Rounding to a whole number is exact, so it may be done before a value is widened.
            ("floor" | "ceil" | "trunc" | "rint" | "nearbyint" | "round", &[x])
                if builder.func.opcode(x) == Opcode::Fpext
                    && !defines(
                        self.reader.symbols.outline,
                        name,
                        builder.func.ty(builder.func.arg(x, 0)),
                    ) =>
            {
                let narrow = builder.func.arg(x, 0);
                let whole = self.library_call(name, self.builder.func.ty(narrow), &[narrow])?;
                self.builder.cast(Opcode::Fpext, ty, whole)
            }
            ("canonicalize", &[x]) => x,
            ("fmuladd", &[x, y, z]) => {
                let product = builder.binary(Opcode::Fmul, x, y);
                builder.binary(Opcode::Fadd, product, z)
            }
            ("copysign", &[magnitude, sign]) => {
                let sign = builder.reinterpret(sign, Type::int(from.bits()));
                let (is_negative, positive) = (
                    builder.binary_imm(Opcode::Slt, sign, 0),
                    builder.unary(Opcode::Fabs, magnitude),
                );
                let negative = builder.unary(Opcode::Fneg, positive);
                builder.select(is_negative, negative, positive)
            }
            ("is.fpclass", &[x, classes]) => {
                is_of_class(builder, x, builder.func.as_constant(classes)?)
            }
            ("fptosi.sat" | "fptoui.sat", &[x]) if ty.is_int() => {
                saturate(builder, x, ty, name == "fptosi.sat")
            }
            ("frexp" | "modf", &[x]) => {
                let second = if name == "frexp" { Type::I32 } else { from };
                let align = Align::natural(second);
                let slot =
                    builder.func.slots.push(SlotData { size: align.bytes(), align, name: None });
                let address = builder.func.slot_address(slot);
                let first = self.library_call(name, ty, &[x, address])?;
                return Some(
                    [first, self.builder.load(second, address, Access::aligned(align))]
                        .into_iter()
                        .collect(),
                );
            }
            _ => self.library_call(name, ty, operands)?,
        }))
    }

    fn library_call(&mut self, intrinsic: &str, result: Type, args: &[Value]) -> Option<Value> {
        let (symbols, func) = (self.reader.symbols, &mut *self.builder.func);
        let callee = func.symbol_address(*symbols.library.get(&library_name(
            symbols.outline,
            intrinsic,
            func.ty(args[0]),
        )?)?);
        let param = |ty: Type| Param {
            passing: if ty == Type::I32 { Passing::SignExtended } else { Passing::Plain },
            ..ty.into()
        };
        // C's function returns a `long` where the intrinsic may give less.
        let returned = if result.is_int() { Type::I64 } else { result };
        let signature = Signature {
            params: args.iter().map(|&arg| param(func.ty(arg))).collect(),
            ..Signature::new(&[], &[returned])
        };
        let memory = if signature.params.iter().any(|param| param.ty == Type::PTR) {
            Attrs::ARGMEMONLY | Attrs::NOCAPTURE
        } else {
            Attrs::NOREAD | Attrs::NOWRITE
        };
        let value = self.emit_call(callee, args, signature, Attrs::WILLRETURN | memory)[0];
        Some(if result.is_int() { self.builder.resize(value, result, true) } else { value })
    }
}

fn saturate(builder: &mut Builder<'_>, x: Value, ty: Type, signed: bool) -> Value {
    let from = builder.func.ty(x);
    let limit = 2f64.powi(ty.bits() as i32 - i32::from(signed));
    let (least, most) = if signed { (ty.sign_bit(), ty.sign_bit() - 1) } else { (0, ty.mask()) };
    let mut result = builder.cast(if signed { Opcode::Fptosi } else { Opcode::Fptoui }, ty, x);
    for (test, bound, bits) in [
        (Opcode::Fole, if signed { -limit } else { 0.0 }, least),
        (Opcode::Foge, limit, most),
        (Opcode::Funo, 0.0, 0),
    ] {
        let (bound, replacement) =
            (builder.func.float(from, bound), builder.func.constant(ty, bits));
        let applies = builder.binary(test, x, bound);
        result = builder.select(applies, replacement, result);
    }
    result
}

/// Whether `x` is in one of `classes`, whose ten bits stand for: signalling and quiet NaN, the
/// negative infinity, normal, subnormal and zero, and the positive ones in the reverse order.
fn is_of_class(builder: &mut Builder<'_>, x: Value, classes: u128) -> Value {
    let ty = builder.func.ty(x);
    let int = Type::int(ty.bits());
    let (infinity, quiet_nan) =
        (ty.float_bits(f64::INFINITY), ty.float_bits(f64::NAN) & !ty.sign_bit());
    let least_normal = 1 << infinity.trailing_zeros();
    // Magnitudes are ordered as their bits are, so each class is a range of those.
    let ranges = [
        (0, 1),
        (1, least_normal),
        (least_normal, infinity),
        (infinity, infinity + 1),
        (infinity + 1, quiet_nan),
        (quiet_nan, ty.sign_bit()),
    ];
    let bits = builder.reinterpret(x, int);
    let mut found = builder.func.bool(false);
    for (sign, places) in [(0, [6, 7, 8, 9, 0, 1]), (ty.sign_bit(), [5, 4, 3, 2, 0, 1])] {
        for ((start, end), _) in
            ranges.into_iter().zip(places).filter(|(_, place)| classes >> place & 1 != 0)
        {
            let (start, length) =
                (builder.func.constant(int, start | sign), builder.func.constant(int, end - start));
            let distance = builder.binary(Opcode::Sub, bits, start);
            let is_inside = builder.binary(Opcode::Ult, distance, length);
            found = builder.binary(Opcode::Or, found, is_inside);
        }
    }
    found
}
