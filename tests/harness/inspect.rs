//! `analyze` and `check`.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;
use std::path::Path;
use std::process::Command;

use libtest_mimic::{Failed, Trial};
use serde_json::Value;
use sinopia::inspect::{Analysis, CLANG_FLAGS, Request, Solver, Sources, analyze};
use sinopia::{Compiler, Level, Options, Source};

use crate::support::{
    Outcome, Verdict, directives, file_name, files, folder_with, pinned, same, sinopia, succeed,
};

pub(crate) fn trials() -> Vec<Trial> {
    let transcripts = files("tests/inspect", &["toy", "c"]).into_iter();
    let mut trials: Vec<_> = transcripts
        .map(|path| {
            Trial::test(format!("inspect::{}", file_name(&path)), move || transcript(&path))
        })
        .collect();
    trials.extend([
        Trial::test("inspect::the_six_line_example", the_six_line_example),
        Trial::test("inspect::relations_survive_loops", relations_survive_loops),
        Trial::test("inspect::every_analysis_and_solver", every_analysis_and_solver),
        Trial::test("inspect::all_that_clang_finds", all_that_clang_finds),
        Trial::test("inspect::line_ends_do_not_matter", line_ends_do_not_matter),
    ]);
    trials
}

/// Runs each `// run:` line of the file on it. What they print is pinned beside it.
fn transcript(path: &Path) -> Verdict {
    let (folder, mut all) = (path.parent().ok_or("a test is in a folder")?, String::new());
    for line in directives(&fs::read_to_string(path)?, "run") {
        let args: Vec<_> = line.split_whitespace().chain([file_name(path)]).collect();
        let Outcome { status, stdout, stderr } = Outcome::of(&mut sinopia(folder, &args))?;
        writeln!(
            all,
            "$ sinopia {}\n{stdout}{stderr}status {}\n",
            args.join(" "),
            status.ok_or("a signal")?
        )?;
    }
    pinned(&folder.join(format!("{}.out", file_name(path))), &all)
}

/// The JSON of one analysis of one function in `tests/inspect`.
fn facts(file: &str, function: &str, analysis: &str) -> Result<Value, Failed> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("inspect");
    let args =
        ["analyze", file, "--function", function, "--analysis", analysis, "--format", "json"];
    Ok(serde_json::from_str::<Value>(&succeed(&mut sinopia(&folder, &args))?)?["functions"][0]
        .take())
}

fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn the_six_line_example() -> Verdict {
    for analysis in ["liveness", "paths"] {
        let found = facts("six_lines.toy", "example", analysis)?;
        let live = list(&found["points"])
            .map(|point| list(&point["in"]).filter_map(Value::as_str).collect::<String>());
        same("what is live", "cm acm bcm bcm acm c", &live.collect::<Vec<_>>().join(" "))?;
    }
    assert_eq!(facts("six_lines.toy", "example", "paths")?["traces"], "1(2345)+6");
    let graph = facts("six_lines.toy", "example", "interference")?;
    assert_eq!(graph["registers"], 3);
    assert_eq!(graph["colors"]["a"].as_u64().ok_or("`a` has no colour")?, graph["colors"]["b"]);
    Ok(())
}

fn relations_survive_loops() -> Verdict {
    for (function, analysis, head, relation) in
        [("together", "octagons", 11, "i == j"), ("twice", "polyhedra", 21, "j == 2 * i")]
    {
        let found = facts("numbers.toy", function, analysis)?;
        let head = list(&found["points"])
            .find(|point| point["line"] == head)
            .ok_or("the loop is missing")?;
        assert!(list(&head["in"]).any(|fact| fact == relation), "{head}");
    }
    Ok(())
}

/// Every analysis takes every test program, and each solver that takes it too agrees.
fn every_analysis_and_solver() -> Verdict {
    let options = Options {
        level: Level::O0,
        as_written: true,
        debug: true,
        c_flags: CLANG_FLAGS.iter().map(Into::into).collect(),
        ..Options::default()
    };
    let mut agreed = [0; Solver::ALL.len()];
    for path in [files("tests/toy", &["toy"]), files("tests/inspect", &["toy", "c"])].concat() {
        let (module, mut sources) =
            (Compiler::new(options.clone())?.read(&Source::open(&path)?)?, Sources::default());
        sources.read(&module);
        for &analysis in Analysis::ALL {
            let text = |solver| {
                analyze(&module, &sources, &Request { solver, ..Request::new(analysis) })
                    .map(|report| report.to_text(&sources))
            };
            let expected = text(Solver::default())?;
            let is_fixed_point =
                |solver| solver != Solver::MeetOverPaths || analysis != Analysis::Constants;
            for solver in Solver::ALL
                .into_iter()
                .filter(|&solver| solver != Solver::default() && is_fixed_point(solver))
            {
                if let Ok(found) = text(solver) {
                    same(
                        &format!("{} of {} by {}", analysis.name(), path.display(), solver.name()),
                        &expected,
                        &found,
                    )?;
                    agreed[solver as usize] += 1;
                }
            }
        }
    }
    assert_eq!(
        agreed.iter().filter(|&&count| count >= 10).count(),
        Solver::ALL.len() - 1,
        "{agreed:?}"
    );
    Ok(())
}

/// A statement over variables that are often read before they are set.
fn faulty_statement(rng: &mut fastrand::Rng, depth: usize) -> String {
    let [a, b] = [(); 2].map(|()| format!("v{}", rng.usize(..5)));
    let kind = rng.usize(..if depth < 3 { 17 } else { 9 });
    let mut block = || {
        format!(
            "{{\n{}}}",
            (0..rng.usize(1..3)).map(|_| faulty_statement(rng, depth + 1)).collect::<String>()
        )
    };
    let text = match kind {
        0..=2 => format!("{a} = next();"),
        3 => format!("{a} = {b} + 1;"),
        4 => format!("{a}++;"),
        5 => format!("use({a});"),
        6 => format!("if (next() && ({a} = next())) fill(&{b});"),
        7 => format!("if (next()) return next() ? {a} : 0;"),
        8 => "if (next()) goto out;".into(),
        9 | 10 => format!("if (next()) {}", block()),
        11 => format!("if (next() || next()) {} else {}", block(), block()),
        12 => format!("while (next()) {}", block()),
        13 => format!("do {} while (next());", block()),
        14 => format!(
            "switch (next()) {{ case 0: {} break; case 1: {} default: use(0); }}",
            block(),
            block()
        ),
        15 => format!("for (int i = 0; i < 3; i++) {{\nint {a};\n{}}}", block()),
        _ => format!("{{ struct pair s, t = {{0}};\nif (next()) s = t;\ntake(s); {} }}", block()),
    };
    text + "\n"
}

/// Each read that clang's warnings lead to is among our findings.
fn all_that_clang_finds() -> Verdict {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut text = String::from(
        "struct pair { long x, y, z; };\nint next(void); void use(int), fill(int *), take(struct pair);\n",
    );
    for number in 0..300 {
        let body: String = (0..4).map(|_| faulty_statement(&mut rng, 0)).collect();
        write!(
            text,
            "int f{number}(void) {{\nint v0, v1, v2;\nlong v3; char v4;\n{body}out:\nreturn v0;\n}}\n"
        )?;
    }
    let folder = folder_with(&[("seeded.c", &text.replace("fill(&", "fill((int *)&"))])?;
    let mut clang = Command::new("clang-19");
    clang.current_dir(&folder).args([
        "-fsyntax-only",
        "-Wuninitialized",
        "-Wsometimes-uninitialized",
        "seeded.c",
    ]);
    let warnings = Outcome::of(&mut clang)?.with_status(0)?.stderr;
    let reads = warnings.lines().filter(|line| {
        line.contains("uninitialized when used here")
            || line.contains("uninitialized use occurs here")
    });
    let expected: BTreeSet<u64> =
        reads.filter_map(|line| line.split(':').nth(1)?.parse().ok()).collect();

    let output =
        Outcome::of(&mut sinopia(folder.path(), &["check", "seeded.c", "--format", "json"]))?
            .with_status(1)?;
    let report: Value = serde_json::from_str(&output.stdout)?;
    let ours = list(&report["diagnostics"]).filter(|finding| {
        finding["rule"].as_str().is_some_and(|rule| rule.ends_with("uninitialized"))
    });
    let found: BTreeSet<_> = ours.filter_map(|finding| finding["line"].as_u64()).collect();
    let missed: Vec<_> = expected.difference(&found).collect();
    println!("clang points at {} lines, of which {} are missed", expected.len(), missed.len());
    assert!(expected.len() > 300 && missed.is_empty(), "{missed:?}");
    Ok(())
}

fn line_ends_do_not_matter() -> Verdict {
    for (name, clean) in [
        ("faults.toy", include_str!("../inspect/faults.toy")),
        ("faults.c", include_str!("../inspect/faults.c")),
    ] {
        let check = |text: &str| {
            Outcome::of(&mut sinopia(folder_with(&[(name, text)])?.path(), &["check", name]))?
                .with_status(1)
        };
        let foreign = format!("\u{feff}{}", clean.trim_end().replace('\n', "\r\n"));
        same("the findings", &check(clean)?.stdout, &check(&foreign)?.stdout)?;
    }
    Ok(())
}
