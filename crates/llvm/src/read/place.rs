//! Finds the line of C behind a place in the IR, for the message of a refusal.

use sinopia_ir::Module;
use sinopia_ir::diagnostic::Span;

use super::cursor::Cursor;
use super::metadata::Metadata;
use super::outline::Outline;

/// `FILE:LINE:COLUMN`, or `FILE:LINE`, of the source that the item at `span` came from, if `text`
/// says. An item that has no position of its own takes that of its first use.
pub fn source_place(text: &str, span: Span) -> Option<String> {
    let outline = Outline::new(text).ok()?;
    let mut module = Module::new(outline.triple.clone());
    let metadata = Metadata::new(&outline, &mut module);
    let place_of = |line: &str| {
        let marks = ["!dbg !", "#dbg_declare("];
        let (_, rest) = marks.iter().find_map(|mark| line.rsplit_once(mark))?;
        let node = Cursor::new(rest, 0).eat_number();
        let node = node.or_else(|| Cursor::new(rest.rsplit_once('!')?.1, 0).eat_number())?;
        let place = metadata.location(metadata.number_field(node, "var").unwrap_or(node))?;
        let column = if place.column > 0 { format!(":{}", place.column) } else { String::new() };
        (place.line > 0).then(|| format!("{}:{}{column}", module.files[place.file], place.line))
    };

    let start = text.get(..span.start as usize)?.rfind('\n').map_or(0, |end| end + 1);
    let (before, after) = text.split_at(start);
    let line = after.lines().next()?;
    let is_local = line.starts_with(' ');
    let body = after.lines().take_while(|line| !line.starts_with('}'));
    let name = match line.trim_start().starts_with('%') {
        true => line.split_whitespace().next(),
        false if is_local => None,
        false => line.find('@').and_then(|at| line[at..].split(['(', ' ']).next()),
    };
    let mentions = |line: &&str| line.split([' ', ',', '(', ')']).any(|word| Some(word) == name);
    let first_use = || match is_local {
        true => body.clone().filter(mentions).find_map(place_of),
        false => text.lines().filter(mentions).find_map(place_of),
    };
    // An `invoke` and a `callbr` go on in a second line.
    let next = || body.clone().filter(|_| is_local).find_map(place_of);
    let head = || before.lines().rfind(|line| is_local && line.starts_with("define"));
    place_of(line).or_else(first_use).or_else(next).or_else(|| place_of(head()?))
}
