//! Which bounds checks of the toy programs each compiler removes, counted by source site.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::{Result, name_of};

/// A check's call of this function has its line for an argument, and the checks of a line share it.
const TRAP: &str = "@trap.index(";

fn output(command: &mut Command) -> Result<String> {
    let output = command.output()?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}

/// `ir`, unoptimised, with a trap block of its own for each check, which calls a function of its own.
/// So no optimiser can merge two sites, and a site stays as long as any copy of it does.
fn with_distinct_sites(ir: &str) -> String {
    let mut text = String::new();
    let mut sites = 0;
    for function in ir.split_inclusive("\n}\n") {
        let lines: Vec<_> = function.lines().collect();
        let is_trap = |pair: &&[&str]| pair[1].contains("call") && pair[1].contains(TRAP);
        let traps: Vec<_> =
            lines.windows(2).filter(is_trap).map(|pair| pair[0].trim_end_matches(':')).collect();
        let mut blocks = String::new();
        for line in lines {
            let failed = traps
                .iter()
                .map(|trap| format!(", {trap} weight"))
                .find(|edge| line.contains(edge));
            if let Some(edge) = failed {
                sites += 1;
                text += &line.replace(&edge, &format!(", site{sites} weight"));
                blocks +=
                    &format!("site{sites}:\ncall @site.{sites}() cold noreturn\nunreachable\n");
            } else if line == "}" {
                text += &(std::mem::take(&mut blocks) + "}");
            } else {
                text += line;
            }
            text += "\n";
        }
    }
    text.extend((1..=sites).map(|site| format!("extern fn @site.{site}() cold noreturn\n")));
    text
}

/// The sites that some call in `ir` still names.
fn sites(ir: &str) -> BTreeSet<u32> {
    let calls = ir.lines().filter(|line| line.contains("call "));
    calls.filter_map(|line| line.split_once("@site.")?.1.split_once('(')?.0.parse().ok()).collect()
}

/// Prints, for each program and for all, the checks that go at -O2 and -O3 beside LLVM -O2's.
pub(crate) fn compare(sinopia: &Path, programs: &[PathBuf], scratch: &Path) -> Result<()> {
    let (marked, llvm) = (scratch.join("sites.sir"), scratch.join("sites.ll"));
    let emit = |input: &Path, level: &str, kind: &str| {
        output(Command::new(sinopia).args(["build", level, "--emit", kind]).arg(input))
    };
    let row = |name: &str, cells: [String; 6]| {
        println!("{name:16}{}", cells.map(|cell| format!("{cell:>15}")).concat())
    };
    row(
        "",
        ["sites", "LLVM removes", "of them -O2", "of them -O3", "only -O2", "only -O3"]
            .map(String::from),
    );
    let mut total = [0; 6];
    for program in programs {
        std::fs::write(&marked, with_distinct_sites(&emit(program, "-O0", "ir")?))?;
        let unoptimised = emit(&marked, "-O0", "llvm")?;
        std::fs::write(&llvm, &unoptimised)?;
        let by_llvm = output(
            Command::new("clang-19").args(["-O2", "-w", "-S", "-emit-llvm", "-o", "-"]).arg(&llvm),
        )?;
        let all = sites(&unoptimised);
        let [theirs, second, third] =
            [by_llvm, emit(&marked, "-O2", "ir")?, emit(&marked, "-O3", "ir")?]
                .map(|ir| &all - &sites(&ir));
        let counts = [
            all.len(),
            theirs.len(),
            (&second & &theirs).len(),
            (&third & &theirs).len(),
            (&second - &theirs).len(),
            (&(&third - &second) - &theirs).len(),
        ];
        row(&name_of(program), counts.map(|count| count.to_string()));
        total.iter_mut().zip(counts).for_each(|(sum, count)| *sum += count);
    }
    row("all", total.map(|count| count.to_string()));
    println!(
        "-O2 removes {:.1}% of the checks that LLVM -O2 removes",
        100.0 * total[2] as f64 / total[1] as f64
    );
    Ok(())
}
