//! The several rules that one line stands for.

use crate::{Node, Term};

/// One token list for each choice in the line's `for` clauses, and each choice of its optional
/// flags. Those with more flags come first, so that they are tried first.
pub(crate) fn spell_out<'a>(line: &[&'a str]) -> Result<Vec<Vec<&'a str>>, String> {
    let mut parts = line.split(|&token| token == "for");
    let mut variants = vec![parts.next().unwrap_or_default().to_vec()];
    for clause in parts {
        let keyword = clause.iter().position(|&token| token == "in").ok_or("expected `in`")?;
        let words = |tokens: &[&'a str]| {
            tokens.iter().copied().filter(|&token| token != "/").collect::<Vec<_>>()
        };
        let (names, choices) = (words(&clause[..keyword]), words(&clause[keyword + 1..]));
        if names.is_empty() || !choices.len().is_multiple_of(names.len()) {
            return Err("each choice of a `for` has one word for each name".into());
        }
        let substitute = |tokens: &[&'a str], choice: &[&'a str]| {
            tokens
                .iter()
                .map(|token| {
                    names
                        .iter()
                        .position(|name| name == token)
                        .map_or(*token, |place| choice[place])
                })
                .collect()
        };
        variants = variants
            .iter()
            .flat_map(|tokens| choices.chunks(names.len()).map(|choice| substitute(tokens, choice)))
            .collect();
    }
    Ok(variants.into_iter().flat_map(choose_flags).collect())
}

/// Each `.flag?` of one name is present everywhere in the rule, or nowhere.
fn choose_flags(tokens: Vec<&str>) -> Vec<Vec<&str>> {
    let Some(&[_, flag, _]) = tokens.windows(3).find(|window| matches!(window, [".", _, "?"]))
    else {
        return vec![tokens];
    };
    let choose = |kept: usize| {
        let mut chosen = tokens.clone();
        while let Some(start) = chosen.windows(3).position(|window| window == [".", flag, "?"]) {
            chosen.drain(start + kept..start + 3);
        }
        choose_flags(chosen)
    };
    [choose(2), choose(0)].concat()
}

/// The spellings of `pattern` with operands exchanged. Constants stay on the right, where
/// `combine` puts them.
pub fn commutations(pattern: &Term) -> Vec<Term> {
    let Node::Operation(opcode, flags, operands) = &pattern.node else {
        return vec![pattern.clone()];
    };
    let mut choices = vec![Vec::new()];
    for operand in operands {
        let spellings = commutations(operand);
        let extend = |before: &Vec<Term>| {
            spellings
                .iter()
                .map(|next| [before.clone(), vec![next.clone()]].concat())
                .collect::<Vec<_>>()
        };
        choices = choices.iter().flat_map(extend).collect();
    }
    let mut spellings = Vec::new();
    for operands in choices {
        let exchanged = opcode.swapped().filter(|_| !operands[1].is_constant()).map(|opcode| {
            Node::Operation(opcode, *flags, operands.iter().rev().cloned().collect())
        });
        for node in [Node::Operation(*opcode, *flags, operands)].into_iter().chain(exchanged) {
            let spelling = Term { node, ..pattern.clone() };
            if !spellings.contains(&spelling) {
                spellings.push(spelling);
            }
        }
    }
    spellings
}
