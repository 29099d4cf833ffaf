//! RISC-V code does what the interpreter does. Programs are linked and emulated in batches.

use std::fmt::Write;
use std::fs;
use std::process::Command;

use sinopia::{Level, Options, Triple, parse_target};
use sinopia_reduce::Case;

use crate::codegen::{BACKENDS, compile};
use crate::{Choices, ENTRY, Features, Run, Subject, random_pipeline};

/// Makes each call in a fork, and prints a line of hexadecimal for each.
const DRIVER: &str = include_str!("driver.c");

/// One program of a batch.
struct Job {
    case: Case,
    options: Options,
    runs: Vec<Run>,
}

pub(crate) fn riscv() -> Triple {
    parse_target("riscv64").expect("it is a target")
}

/// Checks the program that each of `inputs` generates, and tells how many had a meaning.
pub fn check_riscv(inputs: &[Vec<u8>]) -> Result<usize, String> {
    let job = |bytes: &Vec<u8>| {
        let choices = &mut Choices::new(bytes);
        let level = choices.pick(&Level::ALL);
        let pipeline = if choices.one_in(3) { random_pipeline(choices) } else { level.pipeline() };
        let options = Options {
            level,
            backend: choices.pick(BACKENDS),
            cpu: choices.one_in(2).then(|| "sifive-u74".into()),
            target: Some(riscv()),
            frame_pointers: choices.one_in(8),
            ..Options::default()
        };
        let features = Features { x86_64: false, max_variables: choices.pick(&[8, 48]) };
        let Subject { module, runs } = Subject::new(choices, features)?;
        Some(Job { case: Case { module, pipeline }, options, runs })
    };
    let jobs: Vec<_> = inputs.iter().filter_map(job).collect();
    let Some((index, finding)) = first_failure(&jobs) else { return Ok(jobs.len()) };
    let Job { case, options, runs } = &jobs[index];
    let alone = |case: &Case, runs: &[Run]| {
        let job = Job { case: case.clone(), options: options.clone(), runs: runs.to_vec() };
        first_failure(&[job]).map_or(Ok(()), |(_, finding)| {
            Err(format!("with {:?} at {}: {finding}", options.backend, options.level.name()))
        })
    };
    Subject { module: case.module.clone(), runs: runs.clone() }.check(
        case.pipeline.clone(),
        &Default::default(),
        alone,
    )?;
    Err(format!("only in a batch: {finding}"))
}

/// The place of the first job that goes wrong, and how it does.
fn first_failure(jobs: &[Job]) -> Option<(usize, String)> {
    let folder = tempfile::tempdir().expect("there is room for a folder");
    let (mut declarations, mut calls, mut objects) = (String::new(), String::new(), Vec::new());
    for (index, Job { case, options, runs }) in jobs.iter().enumerate() {
        let mut case = case.clone();
        case.module.triple = options.target.clone().expect("it has a target");
        for symbol in case.module.symbols.keys() {
            if case.module.defines(symbol) {
                case.module.symbols[symbol].name += &format!("_{index}");
            }
        }
        let path = folder.path().join(format!("{index}.o"));
        match compile(&case, options) {
            Ok(object) => fs::write(&path, object).expect("the object is written"),
            Err(finding) => return Some((index, finding)),
        }
        objects.push(path);
        _ = writeln!(declarations, "entry {ENTRY}_{index};");
        for run in runs {
            let data: String =
                run.data().map(|(name, size)| format!("{{ {name}_{index}, {size} }}, ")).collect();
            run.data().for_each(|(name, _)| {
                _ = writeln!(declarations, "extern unsigned char {name}_{index}[];")
            });
            let [a, b, c] = run.args;
            _ = writeln!(calls, "{{ {ENTRY}_{index}, {{ {a}u, {b}u, {c}u }}, {{ {data} }} }},");
        }
    }
    let (source, program) = (folder.path().join("driver.c"), folder.path().join("driver"));
    fs::write(
        &source,
        format!("{DRIVER}\n{declarations}\nconst struct call calls[] = {{\n{calls}{{ 0 }} }};\n"),
    )
    .expect("the driver is written");
    let linked = Command::new("riscv64-linux-gnu-gcc")
        .args(["-static", "-Wl,--wrap=exit", "-o"])
        .args([&program, &source])
        .args(objects)
        .arg("-lm")
        .output();
    let linked = linked.expect("riscv64-linux-gnu-gcc runs (Debian: gcc-riscv64-linux-gnu)");
    if !linked.status.success() {
        return Some((0, String::from_utf8_lossy(&linked.stderr).into()));
    }
    let output = Command::new("qemu-riscv64")
        .arg(&program)
        .current_dir(&folder)
        .output()
        .expect("qemu-riscv64 runs (Debian: qemu-user)")
        .stdout;
    let mut reports = output.split(|&byte| byte == b'\n').map(|line| {
        line.chunks(2)
            .filter_map(|digits| u8::from_str_radix(str::from_utf8(digits).ok()?, 16).ok())
            .collect::<Vec<_>>()
    });
    let mut runs = jobs
        .iter()
        .enumerate()
        .flat_map(|(index, job)| job.runs.iter().map(move |run| (index, run)));
    runs.find_map(|(index, run)| {
        Some((index, run.admits_report(&reports.next().unwrap_or_default()).err()?))
    })
}
