//! The statements that clang leaves out, because they follow a jump.

use rustc_hash::FxHashSet;
use sinopia_ir::{Opcode, Position};

use super::{Body, Sources};

/// `text` from its first token on.
fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start();
        let Some((_, end)) =
            [("//", "\n"), ("/*", "*/")].into_iter().find(|(start, _)| text.starts_with(start))
        else {
            return text;
        };
        text = text[2..].split_once(end).map_or("", |(_, rest)| rest);
    }
}

/// What follows the simple statement that `text` starts with, unless the preprocessor has a say.
fn after_statement(mut text: &str) -> Option<&str> {
    loop {
        text = skip_blanks(text);
        let mut chars = text.chars();
        match chars.next()? {
            ';' => return Some(skip_blanks(chars.as_str())),
            '#' | '{' | '}' => return None,
            quote @ ('"' | '\'') => {
                while let Some(next) = chars.next().filter(|&next| next != quote) {
                    if next == '\\' {
                        chars.next();
                    }
                }
            }
            _ => {}
        }
        text = chars.as_str();
    }
}

/// Whether `statement` is a `return` or an assignment.
fn must_have_code(statement: &str) -> bool {
    let word = Sources::first_token(statement);
    let rest = skip_blanks(&statement[word.len()..]);
    word == "return"
        || ["=", "+=", "-=", "*=", "/=", "++", "--"].iter().any(|sign| rest.starts_with(sign))
            && word.starts_with(char::is_lowercase)
}

/// Whether `statement` does more than declare, and has no label, not even hidden in a macro.
fn may_have_code(statement: &str) -> bool {
    let word = Sources::first_token(statement);
    let is_label = word == "case" || skip_blanks(&statement[word.len()..]).starts_with(':');
    let is_plain =
        word.starts_with(|c: char| c.is_lowercase() || c == '*' || c == '(') && word != "else";
    is_plain && !is_label && (statement.contains(['=', '(']) || word == "goto")
}

impl Body<'_> {
    /// Where a statement with no instructions follows a jump, or a call that never comes back, in
    /// the source. A `break` does not count, since that is a habit after `return`.
    pub(crate) fn dropped_statements(&self) -> Vec<Position> {
        let func = self.func;
        let lines: FxHashSet<_> = func.all_insts().map(|inst| func.position(inst).line).collect();
        let dropped = |jump| {
            let (position, opcode) = (func.position(jump), func.opcode(jump));
            let (before, text) = self.sources.around(self.module, func, position)?;
            let callee = func
                .prev(jump)
                .filter(|_| opcode == Opcode::Unreachable)
                .and_then(|call| self.callee_name(call));
            let is_jump = matches!(opcode, Opcode::Jump | Opcode::Return)
                && Sources::starts_with_jump(text)
                || callee == Some(Sources::first_token(text));
            // It must not be the whole body of an `if` or a loop, whatever a comment there ends in.
            let earlier = before.trim_end();
            let is_plain = !earlier.rsplit('\n').next()?.contains("//");
            (is_jump && is_plain && earlier.ends_with([';', '{', '}'])).then_some(())?;
            let following = after_statement(text)?;
            let mut next = following;
            while let Some(rest) = next.strip_prefix('}') {
                next = skip_blanks(rest);
            }
            let (skipped, statement) = (&text[..text.len() - next.len()], &next[..next.find(';')?]);
            let line = position.line + skipped.matches('\n').count() as u32;
            let column = skipped
                .rsplit_once('\n')
                .map_or(position.column as usize + skipped.len(), |(_, indent)| indent.len() + 1);
            let has_code = (line..=line + statement.matches('\n').count() as u32)
                .any(|line| lines.contains(&line));
            let is_habit = callee.is_some() && Sources::first_token(next) == "return";
            // Past a brace the statement may well be reachable, and a macro that came to nothing.
            let acts = must_have_code(statement)
                || next.len() == following.len() && may_have_code(statement);
            (acts && !has_code && !is_habit).then_some(Position {
                line,
                column: column as u32,
                ..position
            })
        };
        let order = self.analyses.order(func);
        order
            .reverse_postorder()
            .iter()
            .filter_map(|&block| dropped(func.terminator(block)))
            .collect()
    }
}
