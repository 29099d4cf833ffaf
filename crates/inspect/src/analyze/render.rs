//! Reports as tables and as Graphviz.

use super::{FunctionReport, Report};
use crate::Sources;

/// A column is padded to at most this width. Longer cells stick out.
const MAX_WIDTH: usize = 48;

/// The lines of a table, whose first row is its heading.
pub(super) fn table<const N: usize>(rows: &[[String; N]]) -> Vec<String> {
    let width = |column: usize| {
        rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0).min(MAX_WIDTH)
    };
    let columns: Vec<_> = (0..N).map(|column| (column, width(column))).collect();
    let line = |row: &[String; N]| {
        let cells = columns.iter().map(|&(column, width)| format!("{:width$}", row[column]));
        cells.collect::<Vec<_>>().join(" │ ").trim_end().to_owned()
    };
    let mut lines: Vec<_> = rows.iter().map(line).collect();
    lines.insert(
        1,
        columns.iter().map(|&(_, width)| "─".repeat(width)).collect::<Vec<_>>().join("─┼─"),
    );
    lines
}

/// `text` as a quoted string of Graphviz, in which each line is flush left.
fn quoted(text: &str) -> String {
    let text =
        text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace('\n', "\\l");
    format!("\"{}\"", text.replace(char::is_control, " "))
}

impl FunctionReport {
    /// The text of a line, shortened to fit a column.
    fn statement(&self, sources: &Sources, line: u32) -> String {
        let text =
            sources.line(&self.file, line).unwrap_or("").trim().replace(char::is_control, " ");
        match text.char_indices().nth(MAX_WIDTH) {
            Some(_) => text.chars().take(MAX_WIDTH - 1).chain(['…']).collect(),
            None => text,
        }
    }

    fn interference_graph(&self, node: impl Fn(&str) -> String) -> Option<Vec<String>> {
        let (colours, edges) =
            (self.details.get("colors")?.as_object()?, self.details.get("edges")?.as_array()?);
        let variables = colours.iter().map(|(name, colour)| {
            let fill = colour.as_u64().unwrap_or(0) % 12 + 1;
            format!(
                "{} [label={}, shape=ellipse, style=filled, fillcolor=\"/set312/{fill}\"];",
                node(name),
                quoted(&format!("{name}: r{colour}"))
            )
        });
        let edges = edges.iter().filter_map(|edge| {
            Some(format!("{} -> {} [dir=none];", node(edge[0].as_str()?), node(edge[1].as_str()?)))
        });
        Some(variables.chain(edges).collect())
    }

    fn control_graph(&self, sources: &Sources, node: impl Fn(&str) -> String) -> Vec<String> {
        let lines = self.points.iter().map(|facts| {
            let (before, after) = (facts.before.join(", "), facts.after.join(", "));
            let label = format!(
                "in: {before}\n{}: {}\nout: {after}\n",
                facts.line,
                self.statement(sources, facts.line)
            );
            format!("{} [label={}];", node(&facts.line.to_string()), quoted(&label))
        });
        let inner = self.flow.iter().filter(|edge| edge.0 != 0 && edge.1 != 0);
        lines
            .chain(inner.map(|(from, to)| {
                format!("{} -> {};", node(&from.to_string()), node(&to.to_string()))
            }))
            .collect()
    }
}

impl Report {
    /// A table for each function, and under it what else was found.
    pub fn to_text(&self, sources: &Sources) -> String {
        let section = |function: &FunctionReport| {
            let mut rows = vec![["line", "source", "in", "out"].map(String::from)];
            for facts in &function.points {
                let statement = function.statement(sources, facts.line);
                rows.push([
                    format!("{:4}", facts.line),
                    statement,
                    facts.before.join(", "),
                    facts.after.join(", "),
                ]);
            }
            let mut lines = vec![format!("{} of `{}`", self.analysis, function.name)];
            lines.extend(table(&rows));
            lines.extend(function.summary.first().map(|_| String::new()));
            lines.extend_from_slice(&function.summary);
            lines.join("\n") + "\n"
        };
        self.functions.iter().map(section).collect::<Vec<_>>().join("\n")
    }

    /// Each function's control graph with its facts, or else its interference graph.
    pub fn to_dot(&self, sources: &Sources) -> String {
        let mut text = format!(
            "digraph {} {{\n  node [shape=box, fontname=monospace];\n",
            quoted(self.analysis)
        );
        for (index, function) in self.functions.iter().enumerate() {
            let node = |name: &str| quoted(&format!("{index}:{name}"));
            text +=
                &format!("  subgraph cluster_{index} {{\n    label={};\n", quoted(&function.name));
            let items = function
                .interference_graph(node)
                .unwrap_or_else(|| function.control_graph(sources, node));
            text.extend(items.iter().map(|item| format!("    {item}\n")));
            text += "  }\n";
        }
        text + "}\n"
    }
}
