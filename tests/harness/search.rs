//! `compare` and `search`.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use libtest_mimic::{Failed, Trial};
use serde_json::Value;

use crate::support::{Outcome, Verdict, folder_with, same, sinopia, succeed};

const REMAINDERS: (&str, &str) = ("remainders.c", include_str!("../search/remainders.c"));
const EQUALITIES: (&str, &str) = ("equalities.c", include_str!("../search/equalities.c"));
/// A file of results as the first release wrote it. It must always open.
const FIRST_RESULTS: &str = include_str!("../search/results-1.jsonl");
const PROGRAM: (&str, &str) = (
    "digits.toy",
    "fn packed(v: u32) -> u32 { return (v / 10 << 4) + v % 10; }
    fn main() {
        var sum: u32 = 0;
        for i in 0..1000 { if i % 3 != 0 { sum = sum * 3 + packed(i as u32); } }
        var unused = 3;
        unused = unused + 1;
        print(sum);
    }",
);

pub(crate) fn trials() -> Vec<Trial> {
    crate::support::trials![
        "search":
        fibo_merges_remainders,
        fibo_removes_repeated_tests,
        fibo_with_opt_beats_opt,
        what_opt_adds_is_kept_apart,
        the_baseline_is_what_build_gives,
        vectors_lower_the_cost,
        exhaustive_says_whether_it_finished,
        the_printed_pipeline_gives_the_winner,
        every_winner_runs_as_the_input_does,
        a_corpus_resumes_and_is_sharded,
        an_interrupt_keeps_the_best,
        levels_search_reproducibly,
        compare_writes_every_format,
        compare_finds_different_outputs
    ]
}

/// The results of `command`, whose words are separated by spaces, in JSON.
fn results(folder: &Path, command: &str) -> Result<Vec<Value>, Failed> {
    let output = succeed(sinopia(folder, &[]).args(command.split(' ')).arg("--format=json"))?;
    let Value::Array(all) = serde_json::from_str::<Value>(&output)?["results"].take() else {
        return Err(format!("there are no results in {output}").into());
    };
    Ok(all)
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn gains(result: &Value, measure: &str) -> bool {
    result["best"][measure].as_f64() < result["baseline"][measure].as_f64()
}

fn fibo_merges_remainders() -> Verdict {
    let folder = folder_with(&[REMAINDERS])?;
    let found = &results(folder.path(), "search remainders.c --strategy fibo -o best.sir")?[0];
    assert_eq!(each(&found["functions"]).filter(|function| gains(function, "cost")).count(), 11);
    let best = fs::read_to_string(folder.path().join("best.sir"))?;
    assert!(!best.contains("urem") && !best.contains("srem"), "{best}");
    let first = best.split("@figure_1").nth(1).and_then(|rest| rest.split('}').next());
    assert!(first.is_some_and(|body| body.contains("i32 %1, 6")), "{best}");
    Ok(())
}

fn fibo_removes_repeated_tests() -> Verdict {
    let folder = folder_with(&[EQUALITIES])?;
    results(folder.path(), "search equalities.c --strategy fibo -o best.sir")?;
    let best = fs::read_to_string(folder.path().join("best.sir"))?;
    assert!(!best.contains("@never") && best.matches("@action(").count() >= 11, "{best}");
    Ok(())
}

fn fibo_with_opt_beats_opt() -> Verdict {
    let folder = folder_with(&[EQUALITIES])?;
    let command = "search equalities.c --strategy fibo --forward opt -k2 --function figure_4";
    let found = &results(folder.path(), command)?[0];
    let last = each(&found["functions"][0]["path"]).last();
    assert!(
        gains(found, "size") && last.is_some_and(|step| step["passes"] == "opt -O3"),
        "{found}"
    );
    Ok(())
}

fn what_opt_adds_is_kept_apart() -> Verdict {
    let source = r#"int printf(const char *, ...);
        char str[] = "other";
        __attribute__((noinline)) void first(void) { printf("first\n"); }
        int main(void) { first(); printf("second\n"); }"#;
    let folder = folder_with(&[("texts.c", source)])?;
    results(folder.path(), "search texts.c --strategy fibo --forward opt -k1 -o best.sir")?;
    same(
        "the output",
        "first\nsecond\n",
        &succeed(&mut sinopia(folder.path(), &["run", "best.sir"]))?,
    )
}

fn the_baseline_is_what_build_gives() -> Verdict {
    let folder = folder_with(&[REMAINDERS])?;
    let built = &results(folder.path(), "compare remainders.c --passes O3")?[0]["pipelines"][0];
    let found = &results(folder.path(), "search remainders.c -O3 --evaluations 1")?[0];
    assert_eq!(found["baseline"]["size"], built["size"]);
    assert!(built["size"].as_u64() < built["by_passes"]["size"].as_u64(), "{built}");
    Ok(())
}

fn vectors_lower_the_cost() -> Verdict {
    let source = "void add(int *p, int n, int k) { for (int i = 0; i < n; i++) p[i] += k; }";
    let folder = folder_with(&[("add.c", source)])?;
    let row = &results(folder.path(), "compare add.c --passes O2")?[0]["pipelines"][0];
    let scalar = each(&row["omissions"]).find(|it| it["pass"] == "vectorize").ok_or("no pass")?;
    assert!(row["cost"].as_f64() < scalar["cost"].as_f64(), "{row}");
    Ok(())
}

fn exhaustive_says_whether_it_finished() -> Verdict {
    let folder = folder_with(&[REMAINDERS])?;
    let command = "search remainders.c --strategy exhaustive --function figure_1 --evaluations";
    let whole = &results(folder.path(), &format!("{command} 100000"))?[0];
    // No order of forward passes finds what FIBO does.
    assert!(whole["finished"] == true && !gains(whole, "size"), "{whole}");
    assert!(whole["evaluated"].as_u64() > Some(1), "{whole}");
    assert_eq!(results(folder.path(), &format!("{command} 1"))?[0]["finished"], false);
    Ok(())
}

fn the_printed_pipeline_gives_the_winner() -> Verdict {
    let folder = folder_with(&[PROGRAM])?;
    let command = "search digits.toy --passes dce --objective size --evaluations 300 -o best.sir";
    let found = &results(folder.path(), command)?[0];
    assert!(gains(found, "size"), "{found}");
    let pipeline = found["pipeline"].as_str().ok_or("there is no pipeline")?;
    let again = ["build", "--emit=ir", "digits.toy", "--passes", pipeline];
    let best = fs::read_to_string(folder.path().join("best.sir"))?;
    same("the IR", &best, &succeed(&mut sinopia(folder.path(), &again))?)
}

fn every_winner_runs_as_the_input_does() -> Verdict {
    let folder = folder_with(&[PROGRAM])?;
    let expected =
        succeed(&mut sinopia(folder.path(), &["run", "--interpret", "-O0", "digits.toy"]))?;
    for how in [
        "orders --scope function",
        "orders --objective time --evaluations 2",
        "exhaustive",
        "fibo --frontier input",
        "fibo --frontier wide --objective both",
        "fibo --forward exhaustive",
        "fibo --forward opt -k1",
        "fibo --objective time",
    ] {
        let command = format!("search digits.toy -o best.sir --evaluations 60 --strategy {how}");
        let found = &results(folder.path(), &command)?[0];
        assert_eq!(each(&found["refusals"]).count(), 0, "{found}");
        assert_eq!(found["run"].is_null(), !how.contains("time"), "{found}");
        same(how, &expected, &succeed(&mut sinopia(folder.path(), &["run", "best.sir"]))?)?;
    }
    Ok(())
}

fn a_corpus_resumes_and_is_sharded() -> Verdict {
    let cut_off = format!("{FIRST_RESULTS}{{\"version\":1,\"inp");
    let copies = ["a.toy", "b.toy", "c.toy"].map(|name| (name, PROGRAM.1));
    let folder = folder_with(&[&copies[..], &[("log", &cut_off), ("bad.toy", "fn")]].concat())?;
    let command = "search a.toy b.toy c.toy --strategy fibo -k1 --results log";
    let inputs = |all: &[Value]| Vec::from_iter(all.iter().map(|each| each["input"].to_string()));
    let shard = results(folder.path(), &format!("{command} --shard 1/2"))?;
    assert_eq!(inputs(&shard), ["\"a.toy\"", "\"c.toy\""]);
    let all = results(folder.path(), command)?;
    assert_eq!((all.len(), &all[2]), (3, &shard[1]));
    assert_eq!(fs::read_to_string(folder.path().join("log"))?.lines().count(), 5);
    fs::write(folder.path().join("c.toy"), "fn main() {}")?;
    assert_ne!(results(folder.path(), command)?[2]["best"], all[2]["best"]);

    let mut with_bad = sinopia(folder.path(), &["search", "bad.toy", "b.toy", "--evaluations=1"]);
    assert!(Outcome::of(&mut with_bad)?.with_status(1)?.stdout.starts_with("b.toy: size"));
    let mut into_source = sinopia(folder.path(), &["search", "a.toy", "--results", "b.toy"]);
    Outcome::of(&mut into_source)?.with_status(1)?;
    same("the file", PROGRAM.1, &fs::read_to_string(folder.path().join("b.toy"))?)
}

fn an_interrupt_keeps_the_best() -> Verdict {
    let folder = folder_with(&[PROGRAM])?;
    let args = ["search", "digits.toy", "--budget=1000", "-o", "best.sir", "--format=json"];
    let child = sinopia(folder.path(), &args).stdout(Stdio::piped()).spawn()?;
    // A second thread starts only once the search has.
    while fs::read_dir(format!("/proc/{}/task", child.id()))?.count() < 2 {
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
    succeed(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]))?;
    let output = child.wait_with_output()?;
    let report: Value = serde_json::from_slice(&output.stdout)?;
    assert!(output.status.success() && report["results"][0]["interrupted"] == true, "{report}");
    succeed(&mut sinopia(folder.path(), &["run", "best.sir"])).map(drop)
}

fn levels_search_reproducibly() -> Verdict {
    let folder = folder_with(&[REMAINDERS])?;
    for level in ["-O3", "-Os"] {
        let ir = |threads| {
            succeed(&mut sinopia(
                folder.path(),
                &["build", "--emit=ir", "remainders.c", level, threads],
            ))
        };
        let alone = ir("-j1")?;
        assert!(alone.contains("i32 %1, 6"), "{level} did not search:\n{alone}");
        same("the IR", &alone, &ir("-j2")?)?;
    }
    Ok(())
}

fn compare_writes_every_format() -> Verdict {
    let name = "=<b>,\"x\".toy";
    let folder = folder_with(&[(name, PROGRAM.1)])?;
    let command =
        format!("compare {name} --passes O0 --passes sroa,repeat(combine,dce) --rounds 2");
    let found = &results(folder.path(), &command)?[0];
    let [plain, short] = [0, 1].map(|index| &found["pipelines"][index]);
    assert!(found["outputs"] == "same" && short["run"]["ratio"]["high"].is_f64(), "{found}");
    assert!(["size", "cost"].iter().all(|key| short[key].as_f64() < plain[key].as_f64()));
    assert!(each(&short["enablings"]).any(|each| each["pass"] == "sroa"), "{short}");
    assert!(each(&short["omissions"]).any(|it| it["size"].as_u64() > short["size"].as_u64()));

    let report = |format| {
        succeed(sinopia(folder.path(), &[]).args(command.split(' ')).args(["--format", format]))
    };
    assert!(report("text")?.contains("the outputs agree"));
    assert!(report("csv")?.contains("\n\"./=<b>,\"\"x\"\".toy\",\"sroa,repeat(combine,dce)\","));
    let page = report("html")?;
    assert!(
        page.contains("=&lt;b&gt;") && !page.contains("<b>") && !page.contains("http"),
        "{page}"
    );
    Ok(())
}

fn compare_finds_different_outputs() -> Verdict {
    let source = "int main(void) { int x = 3; return __builtin_constant_p(x); }";
    let folder = folder_with(&[("asks.c", source)])?;
    let args = ["compare", "asks.c", "--passes=O0", "--passes=O2", "--rounds=2"];
    let outcome = Outcome::of(&mut sinopia(folder.path(), &args))?.with_status(1)?;
    assert!(outcome.stdout.contains("OUTPUTS DIFFER"), "{}", outcome.stdout);
    Ok(())
}
