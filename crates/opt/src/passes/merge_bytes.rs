//! Finds the words that are put together from bytes, or taken apart into them.
//!
//! Each byte of a value is traced through shifts, masks and `or`s to where it came from. Bytes from
//! neighbouring loads become one load, those of one value in reverse a `bswap`, and neighbouring
//! stores of the bytes of one value become one store.
//!
//! Where misaligned accesses are slow it does the opposite: one that has two aligned halves becomes
//! those, so that a small struct's fields need not be packed.

use sinopia_analysis::split_constant_offset;
use sinopia_ir::{Access, Builder, Effects, Expr, Function, Opcode, Type, Value};
use smallvec::SmallVec;

use crate::edit::{REACH, Store, can_wait, for_each_run, latest};
use crate::{Context, Outcome};

/// How many operations the bytes of one value are traced through.
const BUDGET: u32 = 40;

/// Which byte of which value it is; none for zero.
type Byte = Option<(Value, u32)>;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let merges_accesses = context.machine.allows_misaligned;
    let (mut words, mut stores, mut halved) = (0, 0, 0);
    for &block in context.analyses.order(func).reverse_postorder() {
        let (mut cursor, mut narrow_stores) = (func.cursor_backward(block), 0);
        while let Some(inst) = cursor.next(func) {
            match func.expr(inst) {
                Expr { opcode: Opcode::Or, ty: Type::I16 | Type::I32 | Type::I64, .. } => {
                    words += usize::from(merge_word(func, inst, merges_accesses).is_some())
                }
                Expr { opcode: Opcode::Load | Opcode::Store, .. } if !merges_accesses => {
                    halved += usize::from(halve(func, inst).is_some())
                }
                Expr { opcode: Opcode::Store, args: [_, value, _], .. } => {
                    narrow_stores += usize::from(func.opcode(value) == Opcode::Trunc)
                }
                _ => {}
            }
        }
        if merges_accesses && narrow_stores > 1 {
            let mut runs = Vec::new();
            for_each_run(
                func,
                block,
                |ty| matches!(ty, Type::I8 | Type::I16),
                |run| runs.push(run.to_vec()),
            );
            stores += runs.iter().map(|run| merge_stores(func, context, run)).sum::<usize>();
        }
    }
    let merged = context.count("words merged", words) | context.count("stores merged", stores);
    Outcome::Instructions.when(merged | context.count("accesses halved", halved))
}

/// Replaces the load or store `inst` of an integer by two, if it is aligned to just half its size.
fn halve(func: &mut Function, inst: Value) -> Option<()> {
    let (address, stored, access) =
        (func.arg(inst, 0), func.args(inst).get(1).copied(), func.access(inst));
    let (ty, size) = (func.ty(stored.unwrap_or(inst)), access.align.bytes());
    (matches!(size, 2 | 4) && ty == Type::int(16 * size as u32) && !func.is_volatile(inst))
        .then_some(())?;
    let (builder, half) = (&mut Builder::before(func, inst), Type::int(8 * size as u32));
    let places = [(0, address), (size, builder.offset(address, size as i64))];
    if let Some(stored) = stored {
        for (offset, address) in places {
            let part = crate::edit::extract(builder, stored, offset, half);
            builder.store(address, part, access);
        }
        func.remove(inst);
    } else {
        let [low, high] = places.map(|(_, address)| {
            let part = builder.load(half, address, access);
            builder.resize(part, ty, false)
        });
        let high = builder.binary_imm(Opcode::Shl, high, half.bits().into());
        let whole = builder.binary(Opcode::Or, low, high);
        func.replace(inst, whole);
    }
    Some(())
}

/// The bytes of an integer of whole bytes, at most eight, lowest first.
fn trace(func: &Function, value: Value, budget: &mut u32) -> [Byte; 8] {
    let value = func.resolve(value);
    let size = func.ty(value).bytes();
    let mut bytes = through_operation(func, value, budget)
        .unwrap_or_else(|| std::array::from_fn(|index| Some((value, index as u32))));
    bytes[size as usize..].fill(None);
    bytes
}

fn through_operation(func: &Function, value: Value, budget: &mut u32) -> Option<[Byte; 8]> {
    *budget = budget.checked_sub(1)?;
    let Expr { opcode, args: [a, b, _], .. } = func.expr(value);
    let count = || {
        func.as_constant(b)
            .filter(|count| count % 8 == 0 && *count < 64)
            .map(|count| count as usize / 8)
    };
    let moved = |bytes: [Byte; 8], from: &dyn Fn(usize) -> usize| {
        std::array::from_fn(|index| *bytes.get(from(index))?)
    };
    match opcode {
        Opcode::Zext | Opcode::Trunc
            if matches!(func.ty(a), Type::I8 | Type::I16 | Type::I32 | Type::I64) =>
        {
            Some(trace(func, a, budget))
        }
        Opcode::Shl => {
            count().map(|count| moved(trace(func, a, budget), &|index| index.wrapping_sub(count)))
        }
        Opcode::Lshr => count().map(|count| moved(trace(func, a, budget), &|index| index + count)),
        Opcode::And => {
            let mask = (func.as_constant(b)? as u64).to_le_bytes();
            mask.iter().all(|byte| matches!(byte, 0 | 0xff)).then(|| {
                moved(trace(func, a, budget), &|index| {
                    if mask[index] == 0 { usize::MAX } else { index }
                })
            })
        }
        Opcode::Or => {
            let (a, b) = (trace(func, a, budget), trace(func, b, budget));
            a.iter()
                .zip(b)
                .all(|(a, b)| a.and(b).is_none())
                .then(|| std::array::from_fn(|index| a[index].or(b[index])))
        }
        _ => None,
    }
}

/// The least of `places`, and whether they fall, if they are consecutive and fill a word.
fn consecutive(places: &[i64]) -> Option<(i64, bool)> {
    let steps_by = |step| places.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(step));
    let fills_word = matches!(places.len(), 2 | 4 | 8);
    (fills_word && (steps_by(1) || steps_by(-1)))
        .then(|| (places[0].min(places[places.len() - 1]), places[1] < places[0]))
}

/// `bytes` as a part of one value: that value, the first byte, and whether they are reversed.
fn part_of_value(bytes: &[(Value, u32)]) -> Option<(Value, i64, bool)> {
    let source = bytes.first()?.0;
    let places: Option<SmallVec<[i64; 8]>> =
        bytes.iter().map(|&(value, index)| (value == source).then_some(index.into())).collect();
    consecutive(&places?).map(|(start, is_reversed)| (source, start, is_reversed))
}

fn build_part(
    builder: &mut Builder<'_>,
    (source, start, is_reversed): (Value, i64, bool),
    size: usize,
) -> Value {
    let part = crate::edit::extract(builder, source, start as u64, Type::int(8 * size as u32));
    if is_reversed { builder.unary(Opcode::Bswap, part) } else { part }
}

fn merge_word(func: &mut Function, inst: Value, merges_loads: bool) -> Option<()> {
    let traced = through_operation(func, inst, &mut { BUDGET })?;
    let bytes: SmallVec<[_; 8]> = traced.iter().map_while(|&byte| byte).collect();
    traced[bytes.len()..].iter().all(Option::is_none).then_some(())?;
    let part = match part_of_value(&bytes) {
        Some(part) => part,
        None => load_at_once(func, inst, &bytes, merges_loads)?,
    };
    let ty = func.ty(inst);
    let builder = &mut Builder::before(func, inst);
    let word = build_part(builder, part, bytes.len());
    let word = builder.resize(word, ty, false);
    func.replace(inst, word);
    Some(())
}

/// Loads `bytes` just before `inst`, if they are from neighbouring loads and are still there.
fn load_at_once(
    func: &mut Function,
    inst: Value,
    bytes: &[(Value, u32)],
    allows_misaligned: bool,
) -> Option<(Value, i64, bool)> {
    let place = |&(load, index): &(Value, u32)| {
        (func.opcode(load) == Opcode::Load && !func.is_volatile(load)).then_some(())?;
        let (anchor, distance) = split_constant_offset(func, func.arg(load, 0));
        Some((anchor, distance.checked_add(index.into())?))
    };
    let anchor = place(bytes.first()?)?.0;
    let places: Option<SmallVec<[i64; 8]>> = bytes
        .iter()
        .map(|byte| place(byte).filter(|place| place.0 == anchor).map(|place| place.1))
        .collect();
    let (start, is_reversed) = consecutive(&places?).filter(|_| allows_misaligned)?;
    let above = std::iter::successors(func.prev(inst), |&later| func.prev(later)).take(REACH);
    let unchanged = above.take_while(|&earlier| !func.effects(earlier).contains(Effects::WRITES));
    let found: usize =
        unchanged.map(|earlier| bytes.iter().filter(|byte| byte.0 == earlier).count()).sum();
    (found == bytes.len()).then(|| {
        let builder = &mut Builder::before(func, inst);
        let address = crate::edit::displaced(builder, anchor, start);
        (
            builder.load(Type::int(8 * bytes.len() as u32), address, Access::default()),
            0,
            is_reversed,
        )
    })
}

/// Merges what it can of `run`, and tells how many stores that made.
fn merge_stores(func: &mut Function, context: &Context<'_>, mut run: &[Store]) -> usize {
    let (size, mut merged) = (run[0].ty.bytes() as usize, 0);
    while run.len() > 1 {
        let mergeable = |stores: &[Store]| {
            let traced = stores.iter().flat_map(|store| {
                trace(func, func.arg(store.inst, 1), &mut { BUDGET }).into_iter().take(size)
            });
            let part = part_of_value(&traced.collect::<Option<SmallVec<[_; 8]>>>()?)?;
            can_wait(func, &context.analyses.aliasing(func, context.module), stores)
                .then_some((part, stores.len()))
        };
        let Some((part, count)) = [8, 4, 2].into_iter().find_map(|bytes| {
            mergeable(run.get(..bytes / size).filter(|stores| stores.len() > 1)?)
        }) else {
            run = &run[1..];
            continue;
        };
        let stores = run.split_off(..count).expect("they were there");
        let (address, align) = (func.arg(stores[0].inst, 0), func.access(stores[0].inst).align);
        let builder = &mut Builder::before(func, latest(stores).inst);
        let word = build_part(builder, part, count * size);
        builder.store(address, word, Access::aligned(align));
        stores.iter().for_each(|store| func.remove(store.inst));
        merged += 1;
    }
    merged
}
