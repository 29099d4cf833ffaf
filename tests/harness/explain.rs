//! `sinopia explain`, in a headless browser.

use std::fs;
use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{Outcome, TARGETS, Verdict, folder_with, same, sinopia, succeed};

const NAME: &str = "<img src=x>.toy";
const PROGRAM: &str = "pub fn squares(n: i64) -> i64 { // </script><img src=x><!--
    var total = 0;
    for i in 0..n {
        total += i * i;
    }
    return total;
}
pub fn other() {}
";

pub(crate) fn trials() -> Vec<Trial> {
    vec![
        Trial::test("explain::clicks_light_every_panel", clicks_light_every_panel),
        Trial::test("explain::functions_are_chosen_by_name", functions_are_chosen_by_name),
    ]
}

fn clicks_light_every_panel() -> Verdict {
    let folder = folder_with(&[(NAME, PROGRAM)])?;
    let args = ["explain", NAME, "--passes=O0", "--passes=sroa,dce", "-o", "-"];
    let page = succeed(&mut sinopia(folder.path(), &args))?;
    assert!(!page.contains("<img") && !page.contains("href"), "the page refers to something");
    let script = include_str!("explain.js").replace("</", "<\\/");
    fs::write(folder.path().join("page.html"), format!("{page}<script>{script}</script>"))?;
    let mut browser = Command::new("chromium");
    browser.current_dir(&folder).args(["--headless", "--no-sandbox", "--disable-gpu"]);
    browser.args([
        "--disable-background-networking",
        "--host-resolver-rules=MAP * ~NOTFOUND",
        "--user-data-dir=profile",
    ]);
    let shown = succeed(browser.args(["--dump-dom", "page.html"]))?;
    let title = shown.split(['<', '>']).skip_while(|&part| part != "title").nth(1);
    let panels = "Passes,Control graph,Interference,Schedule,Assembly";
    let expected = format!(
        "line: Source,{panels},{panels}; value: Passes,Interference,Schedule,Assembly; \
         removed: −,store; facts: true; edges: true; text: true"
    );
    same("what was seen", &expected, title.unwrap_or_default())
}

fn functions_are_chosen_by_name() -> Verdict {
    let folder = folder_with(&[("a.toy", PROGRAM), ("a.c", "int f(int x) {\nreturn x * 77; }")])?;
    for target in TARGETS {
        let explain = |args: &[&str]| {
            Outcome::of(sinopia(folder.path(), &["explain", &target.flag()]).args(args))
        };
        let page = explain(&["a.toy", "--function=other", "-o", "-"])?.with_status(0)?.stdout;
        assert!(page.contains(">other</option>") && !page.contains(">squares</option>"));
        let stderr = explain(&["a.toy", "--function=sqaures"])?.with_status(2)?.stderr;
        assert!(stderr.contains("did you mean `squares`?"), "{stderr}");
        explain(&["a.c"])?.with_status(0)?;
        let page = fs::read_to_string(folder.path().join("a.html"))?;
        assert!(page.contains("return x * 77;") && page.contains("mul nsw i32"));
    }
    Ok(())
}
