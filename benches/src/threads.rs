//! What a second thread gains, and what Amdahl's law predicts from that.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use crate::Result;
use crate::measure::{Bench, run};
use crate::table::geometric_mean;

const CORES: f64 = 16.0;

fn print_row(name: &str, times: &str, speed_up: f64) {
    let serial = (2.0 / speed_up - 1.0).clamp(0.0, 1.0);
    let predicted = 1.0 / (serial + (1.0 - serial) / CORES);
    println!("{name:15}{times:>20}{speed_up:>10.2}{serial:>10.2}{predicted:>12.1}");
}

impl Bench {
    /// Prints a row for each program, which is given by its name and its units.
    pub(crate) fn threads(&self, programs: &[(String, Vec<PathBuf>)]) -> Result<()> {
        println!("{:15}    -j1 ms    -j2 ms  speed-up    serial  on 16 cores", "program");
        let (object, mut speed_ups) = (self.file("unit.o"), Vec::new());
        for (name, units) in programs {
            let (mut least, mut expected) = ([f64::INFINITY; 2], None);
            for (index, threads) in (0..self.rounds).flat_map(|_| [(0, "-j1"), (1, "-j2")]) {
                let (mut seconds, mut bytes) = (0.0, Vec::new());
                for unit in units {
                    let mut command = Command::new(&self.sinopia);
                    command.args(["build", "-c", threads]).arg(unit).arg("-o").arg(&object);
                    seconds += run(&mut command)?.0.seconds;
                    bytes.extend(fs::read(&object)?);
                }
                if *expected.get_or_insert_with(|| bytes.clone()) != bytes {
                    return Err(format!("{name} has other bytes with {threads}").into());
                }
                least[index] = least[index].min(seconds * 1e3);
            }
            let [one, two] = least;
            print_row(name, &format!("{one:10.1}{two:10.1}"), one / two);
            speed_ups.push(one / two);
        }
        print_row("geometric mean", "", geometric_mean(speed_ups.into_iter()));
        Ok(())
    }
}
