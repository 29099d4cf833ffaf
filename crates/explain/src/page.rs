//! The page itself. Users' text reaches it only escaped, or as JSON that the script shows as text.

use maud::{DOCTYPE, PreEscaped, html};
use serde_json::json;

use crate::History;
use crate::sources::{Texts, excerpts, wanted};

/// The page for `functions`, each with its name and a history for each of `pipelines` that has it.
/// `read` gives the text of a source file, and `note` is shown at the top.
pub fn page(
    title: &str,
    note: &str,
    pipelines: &[&str],
    functions: &[(String, Vec<Option<History>>)],
    read: impl Fn(&str) -> Option<String>,
) -> String {
    let paths =
        wanted(functions.iter().flat_map(|function| function.1.iter().flatten())).into_keys();
    let lines =
        |text: String| text.trim_start_matches('\u{feff}').lines().map(String::from).collect();
    let texts: Texts = paths.filter_map(|path| Some((path, lines(read(path)?)))).collect();
    let data = |histories: &Vec<Option<History>>| {
        let source = excerpts(histories.iter().flatten(), &texts);
        let data = json!({ "source": source, "pipelines": pipelines, "histories": histories });
        PreEscaped(data.to_string().replace('<', "\\u003c"))
    };
    let is_compiled = |histories: &[Option<History>]| {
        histories.iter().flatten().any(|each| each.machine.is_some())
    };
    let first =
        functions.iter().find(|function| is_compiled(&function.1)).map(|function| &function.0);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · sinopia explain" }
                style { (PreEscaped(include_str!("page.css"))) }
                style #lights {}
            }
            body {
                header {
                    h1 { (title) }
                    label { "function " select #function { @for (name, _) in functions { option selected[first == Some(name)] { (name) } } } }
                    label { input #fold type="checkbox"; " only changes" }
                    span { "Click a value, a block or a source line to light it everywhere. " (note) }
                }
                main {}
                noscript { "This page is drawn by its script." }
                @for (_, histories) in functions { script type="application/json" { (data(histories)) } }
                script { (PreEscaped(include_str!("page.js"))) }
            }
        }
    };
    page.into_string()
}
