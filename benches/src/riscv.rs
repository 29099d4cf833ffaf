//! What can be known of RISC-V code without the hardware: its size and the instructions that it
//! executes beside LLVM's, and the cycles that `llvm-mca` counts for its loops with and without the scheduler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::measure::{Bench, code_size, run, run_program};
use crate::table::Pairs;

const CPU: &str = "sifive-u74";
/// For sizes, LLVM leaves no relaxation to the linker, as we leave none, and copies no loop.
const SMALL_LLVM: [&str; 4] =
    ["-mno-relax", "-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"];

/// The instructions of each innermost loop of `assembly` that calls nothing. A loop is what lies
/// between a label and a branch back to it.
fn innermost_loops(assembly: &str) -> Vec<&str> {
    let (mut loops, mut open, mut offset) = (Vec::new(), Vec::new(), 0);
    for line in assembly.split_inclusive('\n') {
        let words: Vec<_> = line.split_whitespace().collect();
        offset += line.len();
        match words[..] {
            [label] if label.starts_with(".L") => open.push((label.trim_end_matches(':'), offset)),
            ["call" | "jal" | "jalr" | "ret" | ".cfi_endproc", ..] => open.clear(),
            [.., target]
                if let Some(&(_, start)) = open.iter().find(|(label, _)| *label == target) =>
            {
                loops.push(&assembly[start..offset]);
                open.clear();
            }
            _ => {}
        }
    }
    loops
}

impl Bench {
    fn for_riscv(&self, unit: &Path, flags: &[&str]) -> Command {
        let mut command = Command::new(&self.sinopia);
        command.args(["build", "--target", "riscv64"]).args(flags).arg(unit);
        command
    }

    /// The objects of `units`: ours, or LLVM's with `llvm_flags`.
    fn riscv_objects(
        &self,
        units: &[PathBuf],
        llvm_flags: Option<&[&str]>,
    ) -> Result<Vec<PathBuf>> {
        let compile = |(number, unit): (usize, &PathBuf)| {
            let (object, mut text) = (self.file(format!("{number}.o")), unit.clone());
            let mut command = self.for_riscv(unit, &["-c"]);
            if let Some(flags) = llvm_flags {
                if unit.extension() != Some("ll".as_ref()) {
                    text = object.with_extension("ll");
                    run(self.for_riscv(unit, &["-O0", "--emit", "llvm"]).arg("-o").arg(&text))?;
                }
                command = Command::new("clang-19");
                command
                    .args(["--target=riscv64-linux-gnu", "-O2", "-c", "-w"])
                    .args(flags)
                    .arg(text);
            }
            run(command.arg("-o").arg(&object)).map(|_| object)
        };
        units.iter().enumerate().map(compile).collect()
    }

    /// How many instructions the program of `objects` executes, the C library's included, and its output.
    fn riscv_instructions(&self, objects: &[PathBuf], plugin: &Path) -> Result<(f64, String)> {
        let executable = self.file("program");
        let mut linker = Command::new("riscv64-linux-gnu-gcc");
        run(linker.args(objects).args(["-static", "-lm", "-o"]).arg(&executable))?;
        let mut emulator = Command::new("qemu-riscv64");
        let printed = run_program(emulator.arg("-plugin").args([plugin, &executable]))?.1;
        let printed = String::from_utf8_lossy(&printed);
        let (output, count) = printed.rsplit_once('\n').ok_or("the plugin printed nothing")?;
        Ok((count.parse()?, output.into()))
    }

    /// Prints the millions of instructions that each program executes.
    pub(crate) fn riscv_executed(&self, programs: &[(String, Vec<PathBuf>)]) -> Result<()> {
        let plugin = self.file("count.so");
        let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("count_instructions.c");
        run(Command::new("cc").args(["-O2", "-shared", "-fPIC", "-o"]).args([&plugin, &source]))?;
        let mut table = Pairs::start([["LLVM millions", "ours"]]);
        for (name, units) in programs {
            let count =
                |flags| self.riscv_instructions(&self.riscv_objects(units, flags)?, &plugin);
            let ((theirs, expected), (ours, output)) = (count(Some(&[]))?, count(None)?);
            if output != expected {
                return Err(format!("{name} gives two outputs").into());
            }
            table.row(name, [[theirs / 1e6, ours / 1e6]]);
        }
        table.means();
        Ok(())
    }

    /// The cycles of one trip round each loop, summed.
    fn riscv_cycles(&self, unit: &Path, flags: &[&str]) -> Result<f64> {
        const TRIPS: u32 = 20;
        let assembly = run(self.for_riscv(unit, &["--emit", "asm", "--cpu", CPU]).args(flags))?.1;
        let mut regions = String::new();
        for body in innermost_loops(&String::from_utf8(assembly)?) {
            let lines = body.split_inclusive('\n').filter(|line| !line.starts_with("\t."));
            regions += &format!("# LLVM-MCA-BEGIN\n{}# LLVM-MCA-END\n", lines.collect::<String>());
        }
        if regions.is_empty() {
            return Ok(0.0);
        }
        let path = self.scratch.path().join("loops.s");
        fs::write(&path, regions)?;
        let mut mca = Command::new("llvm-mca-19");
        mca.args(["-mtriple=riscv64", &format!("-mcpu={CPU}"), &format!("-iterations={TRIPS}")]);
        let report =
            String::from_utf8(run(mca.args(["-all-views=0", "-summary-view"]).arg(path))?.1)?;
        let totals = report.lines().filter_map(|line| line.strip_prefix("Total Cycles:"));
        totals.map(|total| Ok(total.trim().parse::<f64>()? / f64::from(TRIPS))).sum()
    }

    /// Prints a row for each program, which is given by its name and its units.
    pub(crate) fn riscv(&self, programs: &[(String, Vec<PathBuf>)]) -> Result<()> {
        let mut table = Pairs::start([["LLVM bytes", "our bytes"], ["unscheduled", "U74 cycles"]]);
        for (name, units) in programs {
            let size = |flags| -> Result<f64> {
                let objects = self.riscv_objects(units, flags)?;
                objects.iter().map(|object| Ok(code_size(object)? as f64)).sum()
            };
            let cycles = |flags| -> Result<f64> {
                units.iter().map(|unit| self.riscv_cycles(unit, flags)).sum()
            };
            let sizes = [size(Some(&SMALL_LLVM))?, size(None)?];
            table.row(name, [sizes, [cycles(&["--no-schedule"])?, cycles(&[])?]]);
        }
        table.means();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_innermost_loops_without_calls_are_found() {
        let text = ".L1:\n\tli a0, 0\n.L2:\n\tbne a0, a1, .L2\n\tj .L1\n.L3:\n\tcall f\n\tj .L3\n";
        assert_eq!(super::innermost_loops(text), ["\tbne a0, a1, .L2\n"]);
    }
}
