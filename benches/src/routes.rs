//! The two back ends on the same optimised IR: the time that each takes, and that its code takes.

use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::measure::{Bench, link, run_program};
use crate::table::Pairs;

const ROUTES: [&str; 2] = ["cranelift", "native"];

/// The milliseconds that `--time-passes` reports for the stages after reading and the passes.
fn back_end_time(report: &str) -> Result<f64> {
    let stages = report.lines().filter(|line| line.ends_with(')') && !line.ends_with("(read)"));
    stages.map(|line| Ok(line.split_whitespace().next().unwrap_or_default().parse::<f64>()?)).sum()
}

impl Bench {
    /// Compiles `units` for `target`, and gives the back end's time and the objects.
    fn through(&self, route: &str, target: &str, units: &[PathBuf]) -> Result<(f64, Vec<PathBuf>)> {
        let (mut time, mut objects) = (0.0, Vec::new());
        for (number, unit) in units.iter().enumerate() {
            objects.push(self.scratch.path().join(format!("{route}{number}.o")));
            let mut command = Command::new(&self.sinopia);
            command.args([
                "build",
                "-c",
                "-j1",
                "--time-passes",
                "--backend",
                route,
                "--target",
                target,
            ]);
            let output = command.arg(unit).arg("-o").arg(&objects[number]).output()?;
            let report = String::from_utf8(output.stderr)?;
            if !output.status.success() {
                return Err(report.into());
            }
            time += back_end_time(&report)?;
        }
        Ok((time, objects))
    }

    /// Prints a row for each program, which is given by its name and its units for x86-64 and RISC-V.
    pub(crate) fn routes(&self, programs: &[(String, [Vec<PathBuf>; 2])]) -> Result<()> {
        let mut table = Pairs::start([
            ["Cranelift ms", "x86-64 ms"],
            ["Cranelift ms", "RISC-V ms"],
            ["Cranelift run", "native run"],
        ]);
        for (name, [x86, riscv]) in programs {
            let (mut row, mut expected) = ([[f64::INFINITY; 2]; 3], None);
            for round in 0..self.rounds {
                for (index, route) in ROUTES.into_iter().enumerate() {
                    let executable = self.scratch.path().join(route);
                    let (for_riscv, _) = self.through(route, "riscv64", riscv)?;
                    let (for_x86, objects) = self.through(route, "x86_64", x86)?;
                    if round == 0 {
                        link(&objects, &executable)?;
                    }
                    let (cost, output) = run_program(&mut Command::new(executable))?;
                    if *expected.get_or_insert_with(|| output.clone()) != output {
                        return Err(format!("{name} gives two outputs").into());
                    }
                    for (pair, time) in row.iter_mut().zip([for_x86, for_riscv, cost.seconds * 1e3])
                    {
                        pair[index] = pair[index].min(time);
                    }
                }
            }
            table.row(name, row);
        }
        table.means();
        Ok(())
    }
}
