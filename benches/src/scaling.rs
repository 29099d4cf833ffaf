//! How time and memory grow when the input grows tenfold.

use std::fs;
use std::process::Command;

use sinopia_benches::shapes::SHAPES;

use crate::Result;
use crate::measure::{Bench, Cost, run};

const SIZES: [usize; 3] = [2000, 20_000, 200_000];
/// A command that takes longer is given no larger input.
const PATIENCE_SECONDS: f64 = 5.0;

/// The name of each task, and its arguments.
const TASKS: [(&str, &str); 11] = [
    ("O2", "build -j1 -O2 -c -o -"),
    ("O1", "build -j1 -O1 -c -o -"),
    ("O0", "build -j1 -O0 -c -o -"),
    ("verify", "build -j1 --verify -c -o -"),
    ("check", "check -j1"),
    ("analyze", "analyze -j1 --analysis constants"),
    ("interpret", "run -j1 -O0 --interpret"),
    ("asm", "build -j1 -O0 --emit asm"),
    ("ir", "build -j1 -O0 --emit ir"),
    ("llvm", "build -j1 -O0 --emit llvm"),
    ("clif", "build -j1 -O0 --emit clif"),
];

impl Bench {
    /// Prints a row for each shape and task. If `wanted` names any shapes or tasks, the others are left out.
    pub(crate) fn scaling(&self, wanted: &[String]) -> Result<()> {
        let chosen = |all: Vec<&'static str>| {
            let named = all.iter().copied().filter(|name| wanted.iter().any(|each| each == name));
            Some(Vec::from_iter(named)).filter(|named| !named.is_empty()).unwrap_or(all)
        };
        let shapes = chosen(SHAPES.iter().map(|shape| shape.name).collect());
        let tasks = chosen(TASKS.iter().map(|task| task.0).collect());
        println!(
            "Milliseconds at {SIZES:?} units, each with the growth of time, memory, and input plus output"
        );
        for shape in SHAPES.iter().filter(|shape| shapes.contains(&shape.name)) {
            let input = |size| self.file(format!("{size}.{}", shape.extension));
            SIZES.iter().try_for_each(|&size| fs::write(input(size), (shape.text)(size)))?;
            for (task, arguments) in TASKS.iter().filter(|task| tasks.contains(&task.0)) {
                print!("{:14}{task:10}", shape.name);
                let mut last = None::<[f64; 3]>;
                for size in SIZES {
                    let mut command = Command::new(&self.sinopia);
                    command.args(arguments.split(' ')).arg(input(size));
                    let Ok((cost, written)) = self.least(&mut command) else {
                        print!(" | refused");
                        break;
                    };
                    let bytes = fs::metadata(input(size))?.len() + written as u64;
                    let now = [cost.seconds, cost.peak_bytes as f64, bytes as f64];
                    print!(" |{:9.1}", cost.seconds * 1e3);
                    if let Some(last) = last.replace(now) {
                        now.iter().zip(last).for_each(|(now, last)| print!("{:6.1}×", now / last));
                    }
                    if cost.seconds > PATIENCE_SECONDS {
                        break;
                    }
                }
                println!();
            }
        }
        Ok(())
    }

    /// The cheapest of the runs of `command`, and the length of its output. A slow one runs once.
    fn least(&self, command: &mut Command) -> Result<(Cost, usize)> {
        let (mut least, written) = run(command).map(|(cost, output)| (cost, output.len()))?;
        let rounds = if least.seconds < 4.0 * PATIENCE_SECONDS { self.rounds } else { 1 };
        for _ in 1..rounds {
            least.seconds = least.seconds.min(run(command)?.0.seconds);
        }
        Ok((least, written))
    }
}
