//! Applies the rules that are declared with `<=>`, from their results to their patterns.

use std::sync::LazyLock;

use sinopia_ir::Function;
use sinopia_rules::{builtin_rules, reverse_rules};

use crate::{Context, Outcome, Rules};

static REVERSES: LazyLock<Rules> = LazyLock::new(|| {
    Rules::new(reverse_rules(&builtin_rules().expect("the build has read the same rules")))
});

pub(super) fn run(func: &mut Function, context: &mut Context<'_>) -> Outcome {
    let changed = REVERSES.apply(func, context) != Outcome::Unchanged;
    super::swept(func, context, changed)
}
