//! What can be known of RISC-V code without the hardware: its size beside LLVM's, and the cycles that
//! `llvm-mca` counts for its loops with and without the scheduler.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::Result;
use crate::measure::{Bench, code_size, run};
use crate::table::Pairs;

const CPU: &str = "sifive-u74";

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

    /// LLVM's size, and ours. LLVM leaves no relaxation to the linker, as we leave none.
    fn riscv_sizes(&self, unit: &Path) -> Result<[f64; 2]> {
        let (object, mut text) = (self.scratch.path().join("unit.o"), unit.to_path_buf());
        if unit.extension() != Some("ll".as_ref()) {
            text = object.with_extension("ll");
            run(self.for_riscv(unit, &["-O0", "--emit", "llvm"]).arg("-o").arg(&text))?;
        }
        let mut llvm = Command::new("clang-19");
        llvm.args(["--target=riscv64-linux-gnu", "-O2", "-c", "-w", "-mno-relax"]);
        llvm.args(["-fno-vectorize", "-fno-slp-vectorize", "-fno-unroll-loops"]).arg(text);
        let mut sizes = [0.0; 2];
        for (size, mut command) in sizes.iter_mut().zip([llvm, self.for_riscv(unit, &["-c"])]) {
            run(command.arg("-o").arg(&object))?;
            *size = code_size(&object)? as f64;
        }
        Ok(sizes)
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
            let mut row = [[0.0; 2]; 2];
            for unit in units {
                let cycles =
                    [self.riscv_cycles(unit, &["--no-schedule"])?, self.riscv_cycles(unit, &[])?];
                let figures = [self.riscv_sizes(unit)?, cycles];
                let sums = row.as_flattened_mut().iter_mut();
                sums.zip(figures.as_flattened()).for_each(|(sum, figure)| *sum += figure);
            }
            table.row(name, row);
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
