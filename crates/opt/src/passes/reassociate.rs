//! Regroups trees of one associative operation.
//!
//! The leaves of a tree are combined in the order in which they become available, with the
//! constants folded into one at the end. So equal sums get one spelling, the terms that a loop does
//! not change form a subtree that can leave it, and the latest operand waits for one step only.
//! Repeated terms, and multiples of one term, merge or cancel on the way.

use sinopia_analysis::{Table, use_counts};
use sinopia_ir::{Builder, Expr, Flags, Function, Opcode, Operation, Type, Value, evaluate};
use smallvec::SmallVec;

use crate::{Context, Outcome};

/// Larger trees are taken in parts.
const MAX_LEAVES: usize = 64;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let blocks = context.analyses.order(func).reverse_postorder();
    let mut uses = use_counts(func);
    // When each value becomes available; constants and addresses are there from the start.
    let mut ranks = Table::new(func.value_count(), 0u32);
    let mut roots = Vec::new();
    let mut rank = 0;
    for &block in blocks {
        for value in func
            .params(block)
            .iter()
            .copied()
            .chain(func.insts(block).flat_map(|inst| func.results(inst)))
        {
            rank += 1;
            ranks[value] = rank;
            if func.ty(value).is_int()
                && family(func.opcode(value)).is_some_and(|opcode| {
                    func.args(value).iter().any(|&arg| is_inner(func, &uses, opcode, value, arg))
                })
            {
                roots.push(value);
            }
        }
    }
    // Users come first, and take in the trees of their operands.
    let mut taken = Table::new(func.value_count(), false);
    let mut regrouped = 0;
    for &root in roots.iter().rev() {
        if !taken[root] {
            let mut tree = Tree::new(func, &uses, root);
            tree.inner.iter().for_each(|&inner| taken[inner] = true);
            if tree.simplify(func, &ranks, root) {
                tree.rebuild(func, root);
                // The tree of the multiple must not take in what now has another user.
                tree.exposed.iter().for_each(|&base| uses[base] += 1);
                regrouped += 1;
            }
        }
    }
    Outcome::Instructions.when(context.count("trees regrouped", regrouped))
}

/// The associative operation that `opcode` is a step of.
pub(crate) fn family(opcode: Opcode) -> Option<Opcode> {
    if opcode == Opcode::Sub {
        Some(Opcode::Add)
    } else {
        opcode.is_associative().then_some(opcode)
    }
}

/// `term` as a small multiple of another value, or else of itself.
fn as_multiple(func: &Function, term: Value) -> (Value, i64) {
    let factor = match func.expr(term) {
        Expr { opcode: Opcode::Mul, args: [_, factor, _], .. } => func.as_int(factor),
        Expr { opcode: Opcode::Shl, ty, args: [_, count, _] } => {
            let count = func.as_constant(count).filter(|&count| count < ty.bits().min(31).into());
            count.map(|count| 1 << count)
        }
        _ => None,
    };
    let is_small = |&factor: &i64| i32::try_from(factor).is_ok();
    factor.filter(is_small).map_or((term, 1), |factor| (func.arg(term, 0), factor))
}

fn is_inner(
    func: &Function,
    uses: &Table<Value, u32>,
    opcode: Opcode,
    user: Value,
    operand: Value,
) -> bool {
    family(func.opcode(operand)) == Some(opcode)
        && uses.get(operand) == Some(&1)
        && func.block_of(operand) == func.block_of(user)
}

struct Tree {
    opcode: Opcode,
    ty: Type,
    inner: SmallVec<[Value; 8]>,
    /// The leaves from left to right, each with the number of times that it counts.
    terms: SmallVec<[(Value, i64); 8]>,
    /// The terms that were found inside multiples.
    exposed: SmallVec<[Value; 2]>,
    constant: Option<u128>,
    /// Whether each right operand is a leaf, which is how trees are rebuilt.
    is_chain: bool,
    /// The flags that hold in any order.
    flags: Flags,
}

impl Tree {
    fn new(func: &Function, uses: &Table<Value, u32>, root: Value) -> Self {
        let opcode = family(func.opcode(root)).expect("a root is associative");
        let flags = if opcode == Opcode::Add { Flags::NUW | Flags::NSW } else { Flags::empty() };
        let mut tree = Self {
            opcode,
            ty: func.ty(root),
            inner: SmallVec::new(),
            terms: SmallVec::new(),
            exposed: SmallVec::new(),
            constant: None,
            is_chain: true,
            flags,
        };
        let mut pending = SmallVec::<[(Value, i64, bool); 8]>::from_elem((root, 1, true), 1);
        while let Some((value, sign, is_left)) = pending.pop() {
            if value == root
                || tree.inner.len() < MAX_LEAVES && is_inner(func, uses, opcode, root, value)
            {
                let step = func.expr(value);
                let subtracts = step.opcode == Opcode::Sub;
                tree.inner.push(value);
                tree.is_chain &= is_left;
                tree.flags &= if subtracts || !func.flags(value).contains(Flags::NUW) {
                    Flags::empty()
                } else {
                    func.flags(value)
                };
                pending.extend([
                    (step.args[1], if subtracts { -sign } else { sign }, false),
                    (step.args[0], sign, true),
                ]);
            } else {
                tree.terms.push((value, sign));
            }
        }
        tree
    }

    /// Sorts and merges the terms, and tells whether that gives a different tree.
    fn simplify(&mut self, func: &Function, ranks: &Table<Value, u32>, root: Value) -> bool {
        let written = self.terms.clone();
        let operation = Operation {
            opcode: self.opcode,
            flags: Flags::empty(),
            ty: self.ty,
            operand_ty: self.ty,
        };
        let mut constants = 0;
        self.terms.retain(|&mut (term, sign)| {
            let Some(bits) = func.as_constant(term) else { return true };
            let bits = bits.wrapping_mul(sign as u128) & self.ty.mask();
            self.constant = self.constant.map_or(Some(bits), |so_far| {
                evaluate(operation, &[Some(so_far), Some(bits)]).ok().flatten()
            });
            constants += 1;
            false
        });
        if self.opcode == Opcode::Add {
            self.expose_multiples(func);
        }
        // What a loop carries from the tree's result comes back last.
        let is_carried = |term| {
            func.opcode(term) == Opcode::Param
                && func.incoming(term).take(4).any(|(_, arg)| arg == root)
        };
        self.terms.sort_by_cached_key(|&(term, _)| (is_carried(term), ranks[term], term));
        if self.opcode != Opcode::Mul {
            self.terms.dedup_by(|later, first| {
                first.1 += if later.0 == first.0 { later.1 } else { 0 };
                later.0 == first.0
            });
        }
        let opcode = self.opcode;
        self.terms.retain(|(_, count)| {
            *count = match opcode {
                Opcode::Add => *count,
                Opcode::Xor => *count % 2,
                _ => 1,
            };
            *count != 0
        });
        if let Some(first_added) = self.terms.iter().position(|&(_, count)| count > 0) {
            self.terms[..=first_added].rotate_right(1);
        }
        // The first two operands commute, and a lone constant may already be last or be what the
        // rest is subtracted from.
        let mut kept: SmallVec<[_; 8]> =
            written.iter().copied().filter(|&(term, _)| func.as_constant(term).is_none()).collect();
        if kept.len() > 1 && kept[1] == self.terms.first().copied().unwrap_or(kept[0]) {
            kept.swap(0, 1);
        }
        let home = if self.terms.first().is_some_and(|&(_, count)| count < 0) {
            0
        } else {
            written.len() - 1
        };
        let constant_is_home =
            constants == 0 || constants == 1 && func.as_constant(written[home].0).is_some();
        !(self.is_chain && constant_is_home && kept == self.terms)
    }

    /// Counts `x * 3` as three times `x`, where the sum has another multiple of `x` to merge it with.
    fn expose_multiples(&mut self, func: &Function) {
        let multiples: SmallVec<[_; 8]> =
            self.terms.iter().map(|&(term, _)| as_multiple(func, term)).collect();
        for ((term, count), &(base, factor)) in self.terms.iter_mut().zip(&multiples) {
            if base != *term && multiples.iter().filter(|other| other.0 == base).count() > 1 {
                (*term, *count, self.flags) = (base, *count * factor, Flags::empty());
                self.exposed.push(base);
            }
        }
    }

    fn rebuild(&self, func: &mut Function, root: Value) {
        let mut builder = Builder::before(func, root);
        let mut constant = self.constant.map(|bits| builder.func.constant(self.ty, bits));
        let mut result = None;
        for &(mut term, count) in &self.terms {
            if count.abs() > 1 {
                term = builder.binary_imm(Opcode::Mul, term, count.abs());
            }
            if count < 0 {
                let minuend = result
                    .or_else(|| constant.take())
                    .unwrap_or_else(|| builder.func.int(self.ty, 0));
                result = Some(builder.binary(Opcode::Sub, minuend, term));
            } else {
                result = Some(result.map_or(term, |so_far| {
                    builder.binary_with(self.opcode, self.flags, so_far, term)
                }));
            }
        }
        let result = match (result, constant) {
            (Some(terms), Some(constant)) => {
                builder.binary_with(self.opcode, self.flags, terms, constant)
            }
            _ => result.or(constant).unwrap_or_else(|| builder.func.int(self.ty, 0)),
        };
        func.replace(root, result);
        self.inner[1..].iter().for_each(|&inner| func.remove(inner));
    }
}
