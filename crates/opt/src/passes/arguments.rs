//! Takes away the parameters of an internal function that it ignores, or that are always one constant.
//!
//! Callers go first, so a constant that is only handed on reaches the end of the chain.

use sinopia_flow::Groups;
use sinopia_ir::{Attrs, Function, Linkage, Module, Symbol, SymbolKind, Type, Value};

use crate::call_graph::CallGraph;
use crate::{Usage, Usages};

/// A call, and the function that it is in.
type Site = (Symbol, Value);

/// A constant, apart from any function.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Constant {
    Bits(u128),
    Address(Symbol),
}

pub(super) fn run(module: &mut Module, usages: &mut Usages) -> bool {
    let graph = CallGraph::new(module, usages);
    let sites = call_sites(module, usages);
    let mut changed = Vec::new();
    for &symbol in graph.order.iter().rev() {
        let sites = &sites[symbol];
        let is_only_called = module.symbols[symbol].linkage == Linkage::Internal
            && !sites.is_empty()
            && sites.len() == graph.mentions[symbol] as usize;
        if is_only_called
            && !module.is_constant_query(symbol)
            && trim(module, symbol, &usages[symbol], sites)
        {
            changed.extend(sites.iter().map(|&(caller, _)| caller).chain([symbol]));
        }
    }
    changed.sort_unstable();
    changed.dedup();
    for &symbol in &changed {
        body_mut(module, symbol).resolve_all();
        usages[symbol] = Usage::of(body(module, symbol));
    }
    !changed.is_empty()
}

fn body(module: &Module, symbol: Symbol) -> &Function {
    module.bodies[symbol].as_deref().expect("it is defined")
}

fn body_mut(module: &mut Module, symbol: Symbol) -> &mut Function {
    module.bodies[symbol].as_deref_mut().expect("it is defined")
}

/// The calls of each function that pass what it expects, and not its own address.
fn call_sites(module: &Module, usages: &Usages) -> Groups<Symbol, Site> {
    let mut pairs = Vec::new();
    for func in module.functions() {
        for &(symbol, inst) in &usages[func.symbol].mentions {
            if let Some((call, own)) = func.as_call(inst).zip(module.signature_of(symbol))
                && func.as_symbol(call.callee) == Some(symbol)
                && !call.args.contains(&call.callee)
                && module.signature(call.signature).agrees_with(module.signature(own))
            {
                pairs.push((symbol, (func.symbol, inst)));
            }
        }
    }
    Groups::new(module.symbols.len(), pairs.iter().copied())
}

/// The constant that each of `sites` passes at `index`. Recursion may hand the parameter on.
fn common_argument(
    module: &Module,
    callee: &Function,
    index: usize,
    sites: &[Site],
) -> Option<Constant> {
    let param = callee.params(callee.entry())[index];
    let mut passed = sites.iter().filter_map(|&(caller, call)| {
        let func = body(module, caller);
        let arg = func.resolve(func.arg(call, index + 1));
        let constant = func
            .as_constant(arg)
            .map(Constant::Bits)
            .or(func.as_symbol(arg).map(Constant::Address));
        (caller != callee.symbol || arg != param).then_some(constant)
    });
    passed.next()?.filter(|&first| passed.all(|other| other == Some(first)))
}

/// Drops what can go of the parameters of `symbol`, which only `sites` call. Tells whether any did.
fn trim(module: &mut Module, symbol: Symbol, usage: &Usage, sites: &[Site]) -> bool {
    let func = body(module, symbol);
    let signature = module.signature(func.signature);
    let (mut kept, mut constants) = (Vec::new(), Vec::new());
    for (index, (param, &value)) in
        signature.params.iter().zip(func.params(func.entry())).enumerate()
    {
        let can_go = !param.passing.is_indirect();
        let constant = can_go.then(|| common_argument(module, func, index, sites)).flatten();
        kept.push(!can_go || constant.is_none() && !usage.ignores_param(index));
        constants.extend(constant.map(|constant| (value, constant)));
    }
    if !kept.contains(&false) {
        return false;
    }
    let (mut signature, mut places) = (signature.clone(), kept.iter());
    signature.params.retain(|_| places.next() == Some(&true));

    // What was reached through an argument is now reached by its name or its number.
    let names_memory = constants.iter().any(|&(param, constant)| {
        func.ty(param) == Type::PTR && !matches!(constant, Constant::Bits(0))
    });
    let broken =
        if names_memory { Attrs::ARGMEMONLY | Attrs::ERRNOMEMONLY } else { Attrs::empty() };
    let trimmed = module.intern_signature(signature);
    if let SymbolKind::Function { signature, attrs } = &mut module.symbols[symbol].kind {
        (*signature, *attrs) = (trimmed, *attrs - broken);
    }
    for &(caller, call) in sites {
        let func = body_mut(module, caller);
        func.retain_call_args(call, &kept, trimmed);
        func.set_call_attrs(call, func.as_call(call).expect("it is a call").attrs - broken);
    }
    let func = body_mut(module, symbol);
    let dropped: Vec<_> = func
        .params(func.entry())
        .iter()
        .zip(kept)
        .filter_map(|(&param, is_kept)| (!is_kept).then_some(param))
        .collect();
    for (param, constant) in constants {
        let value = match constant {
            Constant::Bits(bits) => func.constant(func.ty(param), bits),
            Constant::Address(symbol) => func.symbol_address(symbol),
        };
        func.replace(param, value);
    }
    func.retain_params(func.entry(), |param| !dropped.contains(&param));
    func.signature = trimmed;
    true
}
