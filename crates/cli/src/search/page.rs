//! The report of `compare` as one page. Its charts are plain elements, and it has no script.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};
use sinopia::lab::Row;

use super::compare::Entry;
use super::text;

pub(super) fn page(entries: &[Entry]) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width";
            title { "Pipelines compared" }
            style { (PreEscaped(include_str!("page.css"))) }
            h1 { "Pipelines compared" }
            p { "Shorter bars are better. Run times have 95% confidence intervals." }
            @for entry in entries { (section(entry)) }
        }
    };
    page.into_string() + "\n"
}

fn section(Entry { input, comparison }: &Entry) -> Markup {
    let rows = &comparison.pipelines;
    html! {
        h2 { (input) " " small { (text::outputs(comparison.outputs)) } }
        (figures(rows))
        @for row in rows.iter().filter(|row| !row.omissions.is_empty()) {
            details open[rows.len() < 4] {
                summary { "The passes of " code { (row.pipeline) } }
                .effects { (omissions(row)) (enablings(row)) }
            }
        }
    }
}

/// The table, with a bar under each figure.
fn figures(rows: &[Row]) -> Markup {
    let numbers = |row: &Row| {
        let (score, run) = (row.figures.score, row.run.map_or(0.0, |run| run.seconds.mean));
        [
            0.0,
            row.compile_seconds,
            score.size as f64,
            row.figures.bytes as f64,
            score.cost,
            run,
            0.0,
        ]
    };
    let greatest = |column: usize| rows.iter().map(|row| numbers(row)[column]).fold(0.0, f64::max);
    html! {
        table.figures {
            tr { @for name in text::COLUMNS { th { (name) } } }
            @for (index, row) in rows.iter().enumerate() {
                tr {
                    @for (column, cell) in text::cells((index, row)).iter().enumerate() {
                        td { (cell) (bar(numbers(row)[column], greatest(column))) }
                    }
                }
            }
        }
    }
}

fn bar(value: f64, greatest: f64) -> Markup {
    let width = format!("width:{:.1}%", 100.0 * value.abs() / greatest);
    html! { @if value != 0.0 { .bar.gain[value < 0.0] style=(width) {} } }
}

fn omissions(row: &Row) -> Markup {
    let pairs = |score: sinopia::search::Score| {
        let whole = row.by_passes;
        [(whole.size as f64, score.size as f64), (whole.cost, score.cost)]
    };
    // A pass that many depend on would otherwise dwarf the rest.
    let excess = |(old, new): (f64, f64)| (new / old - 1.0).min(0.25);
    html! {
        table {
            caption { "What leaving out a pass costs" }
            tr { th { "pass" } th { "size" } th { "cost" } }
            @for omission in &row.omissions {
                tr {
                    td { (omission.pass) }
                    @for pair in pairs(omission.score) {
                        td { (text::percent(pair.0, pair.1)) @if pair.0 > 0.0 { (bar(excess(pair), 0.25)) } }
                    }
                }
            }
        }
    }
}

fn enablings(row: &Row) -> Markup {
    let all = &row.enablings;
    let passes = BTreeSet::from_iter(all.iter().map(|each| &each.pass));
    let enabled = BTreeSet::from_iter(all.iter().map(|each| &each.enables));
    let most = all.first().map_or(1, |each| each.times) as f64;
    html! {
        table.matrix {
            caption { "How often the pass on the left gave work to the pass above" }
            tr { th {} @for name in &enabled { th { span { (name) } } } }
            @for &pass in &passes {
                tr {
                    td { (pass) }
                    @for &name in &enabled {
                        @match all.iter().find(|each| (&each.pass, &each.enables) == (pass, name)) {
                            Some(each) => {
                                td style=(format!("--share:{:.2}", (each.times as f64 / most).sqrt())) { (each.times) }
                            }
                            None => td {},
                        }
                    }
                }
            }
        }
    }
}
