//! Makes one switch of a chain of tests for equality, and of a table that feeds a switch.

use rustc_hash::FxHashSet;
use sinopia_analysis::Table;
use sinopia_ir::{Block, Edge, Expr, Flags, Function, Module, Opcode, Place, Type, Value};

use crate::edit::{Way, constant_in_data, decided_edge, end_with_switch};
use crate::{Context, Outcome};

/// The fewest tests that become a switch: if all lead to one block, and otherwise.
const MIN_CASES: [usize; 2] = [3, 4];
const MAX_TABLE_ENTRIES: u64 = 1024;

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let mut is_joined = Table::new(func.block_count(), false);
    let (mut chains, mut tables) = (0, 0);
    for &block in context.analyses.order(func).reverse_postorder() {
        if func.opcode(func.terminator(block)) == Opcode::Switch {
            tables += usize::from(skip_table(func, context.module, block).is_some());
        } else if !is_joined[block]
            && let Some(links) = chain(func, block)
        {
            links.iter().for_each(|link| is_joined[link.block] = true);
            join(func, &links);
            chains += 1;
        }
    }
    Outcome::Control
        .when(context.count("chains joined", chains) | context.count("tables skipped", tables))
}

/// A branch on whether `subject` is `case`.
#[derive(Clone, Copy)]
struct Link {
    block: Block,
    subject: Value,
    case: Value,
    equal: Edge,
    unequal: Edge,
}

/// A branch with weights is left alone, since those say which tests should be first.
fn link(func: &Function, block: Block) -> Option<Link> {
    let branch =
        Some(func.expr(func.terminator(block))).filter(|branch| branch.opcode == Opcode::Branch)?;
    let Expr { opcode, args: [subject, case, _], .. } = func.expr(branch.args[0]);
    let (equal, unequal) = match (opcode, func.succs(block)) {
        (Opcode::Eq, &[yes, no]) => (yes, no),
        (Opcode::Ne, &[yes, no]) => (no, yes),
        _ => return None,
    };
    let ty = func.ty(subject);
    let fits = func.opcode(case) == Opcode::Const
        && ty.is_int()
        && ty.bits() <= 64
        && func.weight(equal) == 0;
    fits.then_some(Link { block, subject, case, equal, unequal })
}

/// The tests of one value that start at `block`, if they are enough.
fn chain(func: &Function, block: Block) -> Option<Vec<Link>> {
    let next = |last: &Link| {
        let block = func.target(last.unequal);
        let test = func.first(block).filter(|&test| func.next(test) == func.last(block))?;
        let is_bare = func.pred_count(block) == 1
            && func.params(block).is_empty()
            && func.opcode(test).is_int_compare();
        is_bare.then(|| link(func, block))?.filter(|next| next.subject == last.subject)
    };
    let first = link(func, block).filter(|first| next(first).is_some())?;
    let links: Vec<_> = std::iter::successors(Some(first), next).collect();
    let diverges = links.iter().any(|link| func.target(link.equal) != func.target(first.equal));
    (links.len() >= MIN_CASES[usize::from(diverges)]).then_some(links)
}

fn join(func: &mut Function, links: &[Link]) {
    let (first, last) = (links[0], links[links.len() - 1]);
    // Something else may use a comparison.
    for link in &links[1..] {
        let test = func.first(link.block).expect("it has its test");
        func.move_to(test, Place::Before(func.terminator(first.block)));
    }
    let mut seen = FxHashSet::default();
    let cases = links
        .iter()
        .filter(|link| seen.insert(link.case))
        .map(|link| (link.case, Way::of(func, link.equal)))
        .collect();
    end_with_switch(func, first.block, first.subject, Way::of(func, last.unequal), cases);
}

/// Switches on the index of a constant table, and not on its entry, as a computed `goto` does.
fn skip_table(func: &mut Function, module: &Module, block: Block) -> Option<()> {
    let is = |value, opcode| {
        Some(func.expr(value)).filter(|expr| expr.opcode == opcode).map(|expr| expr.args)
    };
    let selector = func.arg(func.terminator(block), 0);
    let load = is(selector, Opcode::Ptrtoint).map_or(selector, |args| args[0]);
    let [table, offset, _] = is(is(load, Opcode::Load)?[0], Opcode::Ptradd)?;
    let [index, count, _] = is(offset, Opcode::Shl)?;
    let entries = module.constant_data(func.as_symbol(table)?)?.size / 8;
    let is_dispatch = func.is_impossible(func.succs(block)[0])
        && func.ty(selector) == Type::I64
        && func.as_int(count) == Some(3);
    (is_dispatch
        && entries <= MAX_TABLE_ENTRIES
        && func.flags(offset).intersects(Flags::NSW | Flags::NUW)
        && !func.is_volatile(load))
    .then_some(())?;
    let mut cases = Vec::new();
    for place in 0..entries as i64 {
        let entry = constant_in_data(func, module, (table, 8 * place), Type::I64)?;
        cases.push((func.int(Type::I64, place), Way::of(func, decided_edge(func, block, entry)?)));
    }
    let default = Way::of(func, func.succs(block)[0]);
    end_with_switch(func, block, index, default, cases);
    Some(())
}
