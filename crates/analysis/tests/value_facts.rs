//! Ranges and known bits hold every value that the evaluator can give.

use fastrand::Rng;
use sinopia_analysis::{KnownBits, Orders, Range};
use sinopia_ir::*;

/// A few values of `ty`, often near each other or near an edge.
fn samples(rng: &mut Rng, ty: Type) -> Vec<u128> {
    let centre = [0, 0, ty.sign_bit(), rng.u128(..), rng.u128(..64)][rng.usize(..5)];
    let spread = [1, 4, 40, ty.mask()][rng.usize(..4)];
    let below = if rng.bool() { spread / 2 } else { 0 };
    (0..rng.usize(1..4))
        .map(|_| centre.wrapping_add(rng.u128(..spread)).wrapping_sub(below) & ty.mask())
        .collect()
}

fn range_of(ty: Type, values: &[u128]) -> Range {
    values.iter().map(|&bits| Range::exactly(ty, bits as u64)).reduce(Range::join).unwrap()
}

fn bits_of(ty: Type, values: &[u128]) -> KnownBits {
    values
        .iter()
        .map(|&bits| KnownBits { zeros: (!bits & ty.mask()) as u64, ones: bits as u64 })
        .reduce(KnownBits::join)
        .unwrap()
}

fn holds(range: Range, ty: Type, bits: u128) -> bool {
    range.join(Range::exactly(ty, bits as u64)) == range
}

#[test]
fn facts_cover_every_result() {
    let mut rng = Rng::with_seed(1);
    let types = [1, 5, 8, 16, 32, 64].map(Type::int);
    for _ in 0..150_000 {
        let opcode = Opcode::ALL[rng.usize(..Opcode::ALL.len())];
        let (from, other) = (types[rng.usize(..types.len())], types[rng.usize(..types.len())]);
        let ty = match opcode.shape() {
            Shape::Unary(Class::Int) if opcode != Opcode::Bswap || from.bits() % 16 == 0 => from,
            Shape::Binary(Class::Int) => from,
            Shape::Compare(Class::IntOrPtr) => Type::I1,
            Shape::Cast(Class::Int, Class::Int, resize) if resize.admits(from, other) => other,
            _ => continue,
        };
        let mut module = Module::new(target_lexicon::HOST);
        let symbol = module.declare_function(
            "f",
            Linkage::External,
            Signature::new(&[from, from], &[]),
            Attrs::empty(),
        );
        let mut func = module.start_body(symbol);
        let operands = func.params(func.entry())[..opcode.arity().unwrap()].to_vec();
        let inst = func.create(opcode, ty, &operands, Position::unknown());
        func.set_flags(
            inst,
            opcode.allowed_flags() & Flags::from_bits_truncate(rng.u8(..) & rng.u8(..)),
        );

        let inputs = [samples(&mut rng, from), samples(&mut rng, from)];
        let (range, proved) =
            Range::of(&func, inst, |operand| range_of(from, &inputs[func.param_index(operand)]));
        let known =
            KnownBits::of(&func, inst, |operand| bits_of(from, &inputs[func.param_index(operand)]));
        for (&a, &b) in inputs[0].iter().flat_map(|a| inputs[1].iter().map(move |b| (a, b))) {
            let (operation, arguments) =
                (func.operation(inst), &[Some(a), Some(b)][..operands.len()]);
            let Ok(Some(result)) = evaluate(operation, arguments) else { continue };
            let context = (operation, &inputs, a, b);
            assert!(holds(range, ty, result), "{range:?} {context:?}");
            assert_eq!(known.join(bits_of(ty, &[result])), known, "{context:?}");
            assert_eq!(
                evaluate(Operation { flags: proved, ..operation }, arguments),
                Ok(Some(result)),
                "{context:?}"
            );
            if opcode.is_int_compare() {
                let [left, right] = [0, 1].map(|side| range_of(from, &inputs[side]));
                assert_ne!(
                    Orders::between(left, right).decide(opcode),
                    Some(result == 0),
                    "{context:?}"
                );
                assert!(
                    result == 0 || holds(left.given(opcode, right, from), from, a),
                    "{context:?}"
                );
            }
        }
    }
}
