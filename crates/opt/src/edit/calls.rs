//! Puts calls in the order in which they can be expanded.

use sinopia_analysis::Analyses;
use sinopia_ir::{Function, Opcode, Value};

/// `sites`, which are in the order of [`Function::calls`], in the order of the code. Expanding them
/// from the last to the first then never moves an instruction twice.
pub(crate) fn in_order_of_code<T: Copy>(
    func: &Function,
    analyses: &Analyses,
    sites: Vec<T>,
    call_of: impl Fn(&T) -> Value,
) -> Vec<T> {
    if sites.len() < 2 {
        return sites;
    }
    let mut blocks: Vec<_> = sites.iter().map(|site| func.block_of(call_of(site))).collect();
    blocks.sort_unstable_by_key(|&block| analyses.order(func).rank(block));
    blocks.dedup();
    let insts = blocks.into_iter().flat_map(|block| func.insts(block));
    let calls = insts.filter(|&inst| func.opcode(inst) == Opcode::Call);
    calls
        .filter_map(|call| Some(sites[sites.binary_search_by_key(&call, &call_of).ok()?]))
        .collect()
}
