//! States in SMT-LIB what it takes for a rule to be wrong.
//!
//! Every value is a bit-vector and a truth value that says whether it is poison. A rule is wrong if
//! it applies, its pattern is defined, and its result is undefined, or differs or is poison where
//! the pattern is not poison.

use std::collections::HashMap;
use std::fmt::Write;

use sinopia_ir::{Class, Flags, Opcode, Shape, Type};

use crate::{Leaf, Measure, Node, Rule, Term};

/// A rule at one choice of types, in SMT-LIB.
#[derive(Clone, Debug)]
pub struct Obligation {
    /// Declarations, and the assertions that the rule applies. They should be satisfiable.
    pub applies: String,
    /// The assertion that it is wrong. With the others, it should be unsatisfiable.
    pub is_wrong: String,
}

impl Obligation {
    /// The obligation of `rule` when its type variables stand for `types`.
    pub fn new(rule: &Rule, types: &[Type]) -> Self {
        let mut encoder = Encoder {
            rule,
            types,
            out: String::new(),
            names: HashMap::new(),
            symbols: 0,
            undefined: Vec::new(),
        };
        let before = encoder.term(&rule.pattern);
        let pattern_undefined = encoder.take_undefined();
        encoder.assert(&format!("(not {pattern_undefined})"));
        if let Some(guard) = &rule.guard {
            let guard = encoder.term(guard);
            encoder.assert(&format!("(= {} #b1)", guard.bits));
        }
        let after = encoder.term(&rule.result);
        let mut same = format!("(= {} {})", before.bits, after.bits);
        if rule.pattern.has_unspecified_nan() {
            let is_nan = |value: &Encoded| format!("(fp.isNaN {})", float(before.ty, &value.bits));
            same = format!("(or {same} (and {} {}))", is_nan(&before), is_nan(&after));
        }
        let differs = format!("(and (not {}) (or {} (not {same})))", before.poison, after.poison);
        Self {
            is_wrong: format!("(assert (or {} {differs}))\n", encoder.take_undefined()),
            applies: encoder.out,
        }
    }
}

#[derive(Clone)]
struct Encoded {
    ty: Type,
    bits: String,
    poison: String,
}

struct Encoder<'a> {
    rule: &'a Rule,
    types: &'a [Type],
    out: String,
    names: HashMap<String, Encoded>,
    symbols: usize,
    /// The conditions under which what was encoded lately is undefined.
    undefined: Vec<String>,
}

fn number(ty: Type, bits: u128) -> String {
    format!("(_ bv{} {})", bits & ty.mask(), ty.bits())
}

fn format_of(ty: Type) -> &'static str {
    if ty == Type::F32 { "8 24" } else { "11 53" }
}

fn float(ty: Type, bits: &str) -> String {
    format!("((_ to_fp {}) {bits})", format_of(ty))
}

fn any(conditions: &[String]) -> String {
    format!("(or false {})", conditions.join(" "))
}

impl Encoder<'_> {
    fn assert(&mut self, condition: &str) {
        _ = writeln!(self.out, "(assert {condition})");
    }

    fn take_undefined(&mut self) -> String {
        any(&std::mem::take(&mut self.undefined))
    }

    /// A new symbol of `sort`, free unless it has a `definition`.
    fn symbol(&mut self, hint: &str, sort: &str, definition: Option<&str>) -> String {
        self.symbols += 1;
        let name = format!("{hint}_{}", self.symbols);
        _ = match definition {
            Some(definition) => writeln!(self.out, "(define-fun {name} () {sort} {definition})"),
            None => writeln!(self.out, "(declare-const {name} {sort})"),
        };
        name
    }

    fn bits(&mut self, hint: &str, ty: Type, definition: Option<&str>) -> String {
        self.symbol(hint, &format!("(_ BitVec {})", ty.bits()), definition)
    }

    fn term(&mut self, term: &Term) -> Encoded {
        if let Some(known) = term.binding().and_then(|name| self.names.get(name)) {
            return known.clone();
        }
        let ty = self.types[term.ty];
        let encoded = match &term.node {
            Node::Leaf(leaf) => self.leaf(leaf, ty),
            Node::Operation(opcode, flags, operands) => {
                let operands: Vec<_> = operands.iter().map(|operand| self.term(operand)).collect();
                let earlier = self.undefined.len();
                let encoded = self.operation(*opcode, *flags, ty, &operands);
                if term.is_constant() {
                    let fails = any(&self.undefined.split_off(earlier));
                    self.assert(&format!("(not (or {fails} {}))", encoded.poison));
                }
                encoded
            }
        };
        self.names.extend(term.binding().map(|name| (name.into(), encoded.clone())));
        encoded
    }

    fn leaf(&mut self, leaf: &Leaf, ty: Type) -> Encoded {
        let bits = match leaf {
            Leaf::Variable(name) => {
                return Encoded {
                    ty,
                    bits: self.bits(name, ty, None),
                    poison: self.symbol("poison", "Bool", None),
                };
            }
            Leaf::Constant(name) => self.bits(name, ty, None),
            Leaf::Measure(measure @ (Measure::Zeros | Measure::Ones), name) => {
                return self.known_bits(*measure, name);
            }
            _ => {
                let bits = leaf.fixed_bits(self.rule, self.types, ty);
                self.assert(&bits.is_some().to_string());
                number(ty, bits.unwrap_or_default())
            }
        };
        Encoded { ty, bits, poison: "false".into() }
    }

    fn known_bits(&mut self, measure: Measure, name: &str) -> Encoded {
        let key = format!("{measure:?}_{name}");
        if !self.names.contains_key(&key) {
            let Encoded { ty, bits: value, poison } = self.names[name].clone();
            let bits = self.bits(&key, ty, None);
            let expected = if measure == Measure::Ones { bits.clone() } else { number(ty, 0) };
            self.assert(&format!("(or {poison} (= (bvand {value} {bits}) {expected}))"));
            self.names.insert(key.clone(), Encoded { ty, bits, poison: "false".into() });
        }
        self.names[&key].clone()
    }

    fn operation(
        &mut self,
        opcode: Opcode,
        flags: Flags,
        ty: Type,
        operands: &[Encoded],
    ) -> Encoded {
        let (first, last) = (&operands[0], &operands[operands.len() - 1]);
        let (from, a, b) = (first.ty, &*first.bits, &*last.bits);
        let mut poisons: Vec<_> = operands.iter().map(|operand| operand.poison.clone()).collect();
        let bits = match (opcode, opcode.shape()) {
            (Opcode::Select, _) => {
                poisons = vec![
                    first.poison.clone(),
                    format!("(ite (= {a} #b1) {} {})", operands[1].poison, last.poison),
                ];
                format!("(ite (= {a} #b1) {} {b})", operands[1].bits)
            }
            (Opcode::Freeze, _) => {
                format!("(ite {} {} {a})", poisons.remove(0), self.bits("frozen", ty, None))
            }
            (_, Shape::Compare(class)) => {
                format!("(ite {} #b1 #b0)", comparison(opcode, class, from, a, b))
            }
            (_, Shape::Cast(..)) => cast(opcode, flags, from, ty, a, &mut poisons),
            (_, Shape::Unary(Class::Float) | Shape::Binary(Class::Float)) => {
                float_arithmetic(opcode, ty, a, b)
            }
            _ => int_arithmetic(opcode, flags, ty, a, b, &mut poisons),
        };
        if matches!(opcode, Opcode::Udiv | Opcode::Urem | Opcode::Sdiv | Opcode::Srem) {
            self.undefined.push(format!("(or {} (= {b} {}))", last.poison, number(ty, 0)));
        }
        if matches!(opcode, Opcode::Sdiv | Opcode::Srem) {
            let (least, minus_one) = (number(ty, ty.sign_bit()), number(ty, ty.mask()));
            self.undefined
                .push(format!("(and (= {b} {minus_one}) (or {} (= {a} {least})))", first.poison));
        }
        Encoded {
            ty,
            bits: self.bits("bits", ty, Some(&bits)),
            poison: self.symbol("poison", "Bool", Some(&any(&poisons))),
        }
    }
}

fn comparison(opcode: Opcode, class: Class, ty: Type, a: &str, b: &str) -> String {
    let name = opcode.name();
    if class != Class::Float {
        return match opcode {
            Opcode::Eq => format!("(= {a} {b})"),
            Opcode::Ne => format!("(distinct {a} {b})"),
            _ => format!("(bv{name} {a} {b})"),
        };
    }
    let (x, y) = (float(ty, a), float(ty, b));
    match &name[1..] {
        "ord" => format!("(not (or (fp.isNaN {x}) (fp.isNaN {y})))"),
        "one" => format!("(or (fp.lt {x} {y}) (fp.gt {x} {y}))"),
        "ole" | "oge" => format!("(fp.{}q {x} {y})", &name[2..]),
        "oeq" | "olt" | "ogt" => format!("(fp.{} {x} {y})", &name[2..]),
        _ => format!(
            "(not {})",
            comparison(opcode.inverse().expect("it is a comparison"), class, ty, a, b)
        ),
    }
}

fn float_arithmetic(opcode: Opcode, ty: Type, a: &str, b: &str) -> String {
    match opcode {
        Opcode::Fneg => format!("(bvxor {a} {})", number(ty, ty.sign_bit())),
        Opcode::Fabs => format!("(bvand {a} {})", number(ty, !ty.sign_bit())),
        Opcode::Fsub => {
            float_arithmetic(Opcode::Fadd, ty, a, &float_arithmetic(Opcode::Fneg, ty, b, b))
        }
        Opcode::Sqrt => format!("(fp.to_ieee_bv (fp.sqrt RNE {}))", float(ty, a)),
        _ => format!(
            "(fp.to_ieee_bv (fp.{} RNE {} {}))",
            &opcode.name()[1..],
            float(ty, a),
            float(ty, b)
        ),
    }
}

fn cast(
    opcode: Opcode,
    flags: Flags,
    from: Type,
    to: Type,
    a: &str,
    poisons: &mut Vec<String>,
) -> String {
    let difference = from.bits().abs_diff(to.bits());
    let rounded = |conversion: &str, operand: &str| {
        format!("(fp.to_ieee_bv ((_ {conversion} {}) RNE {operand}))", format_of(to))
    };
    match opcode {
        Opcode::Trunc => {
            let low = format!("((_ extract {} 0) {a})", to.bits() - 1);
            for (_, extension) in [(Flags::NUW, "zero"), (Flags::NSW, "sign")]
                .into_iter()
                .filter(|&(flag, _)| flags.contains(flag))
            {
                poisons.push(format!("(distinct {a} ((_ {extension}_extend {difference}) {low}))"));
            }
            low
        }
        Opcode::Zext => {
            poisons.extend(
                flags.contains(Flags::NNEG).then(|| format!("(bvslt {a} {})", number(from, 0))),
            );
            format!("((_ zero_extend {difference}) {a})")
        }
        Opcode::Sext => format!("((_ sign_extend {difference}) {a})"),
        Opcode::Fptrunc | Opcode::Fpext => rounded("to_fp", &float(from, a)),
        Opcode::Sitofp => rounded("to_fp", a),
        Opcode::Uitofp => rounded("to_fp_unsigned", a),
        Opcode::Fptosi | Opcode::Fptoui => {
            let signed = opcode == Opcode::Fptosi;
            let limit = 2f64.powi(to.bits() as i32 - i32::from(signed));
            let [low, high] = [if signed { -limit } else { 0.0 }, limit]
                .map(|bound| float(from, &number(from, from.float_bits(bound))));
            let whole = format!("(fp.roundToIntegral RTZ {})", float(from, a));
            poisons.push(format!("(not (and (fp.geq {whole} {low}) (fp.lt {whole} {high})))"));
            format!("((_ fp.to_{}bv {}) RTZ {whole})", if signed { 's' } else { 'u' }, to.bits())
        }
        _ => a.into(),
    }
}

fn int_arithmetic(
    opcode: Opcode,
    flags: Flags,
    ty: Type,
    a: &str,
    b: &str,
    poisons: &mut Vec<String>,
) -> String {
    use Opcode::*;
    let (width, zero) = (ty.bits(), number(ty, 0));
    let name = if opcode == Ptradd { "add" } else { opcode.name() };
    let plain = format!("(bv{name} {a} {b})");
    let extend = |how: &str, bits: &str| format!("((_ {how}_extend {width}) {bits})");
    let wide = |name: &str, how: &str| format!("(bv{name} {} {})", extend(how, a), extend(how, b));
    let bit = |index: u32| format!("((_ extract {index} {index}) {a})");
    let first_set = |bits: &mut dyn Iterator<Item = (u32, u32)>| {
        bits.fold(number(ty, width.into()), |later, (index, count)| {
            format!("(ite (= {} #b1) {} {later})", bit(index), number(ty, count.into()))
        })
    };
    if matches!(opcode, Shl | Lshr | Ashr) {
        poisons.push(format!("(bvugt {b} {})", number(ty, (width - 1).into())));
    }
    for flag in flags {
        let (how, back) = if flag == Flags::NUW { ("zero", "bvlshr") } else { ("sign", "bvashr") };
        poisons.push(match opcode {
            Add | Sub | Mul => format!("(distinct {} {})", wide(name, how), extend(how, &plain)),
            Shl => format!("(distinct ({back} {plain} {b}) {a})"),
            Lshr | Ashr => format!("(distinct (bvshl {plain} {b}) {a})"),
            Udiv | Sdiv => format!("(distinct (bv{}rem {a} {b}) {zero})", &name[..1]),
            Or => format!("(distinct (bvand {a} {b}) {zero})"),
            Abs => format!("(= {a} {})", number(ty, ty.sign_bit())),
            // Whether a `ptradd` is in bounds depends on objects, which rules cannot see.
            _ => "false".into(),
        });
    }
    match opcode {
        Umulh | Smulh => format!(
            "((_ extract {} {width}) {})",
            2 * width - 1,
            wide("mul", if opcode == Umulh { "zero" } else { "sign" })
        ),
        Rotl | Rotr => {
            let (toward, away) =
                if opcode == Rotl { ("bvshl", "bvlshr") } else { ("bvlshr", "bvshl") };
            let count = format!("(bvurem {b} {})", number(ty, width.into()));
            format!(
                "(bvor ({toward} {a} {count}) ({away} {a} (bvsub {} {count})))",
                number(ty, width.into())
            )
        }
        Smin | Umin => format!("(ite (bv{}lt {a} {b}) {a} {b})", &name[..1]),
        Smax | Umax => format!("(ite (bv{}gt {a} {b}) {a} {b})", &name[..1]),
        Abs => format!("(ite (bvslt {a} {zero}) (bvneg {a}) {a})"),
        Clz => first_set(&mut (0..width).map(|index| (index, width - 1 - index))),
        Ctz => first_set(&mut (0..width).rev().map(|index| (index, index))),
        Popcnt => (0..width).fold(zero.clone(), |sum, index| {
            format!("(bvadd {sum} ((_ zero_extend {}) {}))", width - 1, bit(index))
        }),
        Bswap => {
            let bytes: Vec<_> = (0..width / 8)
                .map(|byte| format!("((_ extract {} {}) {a})", 8 * byte + 7, 8 * byte))
                .collect();
            format!("(concat {})", bytes.join(" "))
        }
        _ => plain,
    }
}
