//! Runs programs in turn, and tells their times apart from the noise.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitStatus, Output, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::{Error, Linker, Triple};

/// Student's t at 97.5%, for 1 to 9 degrees of freedom.
const STUDENT: [f64; 9] = [12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262];

/// A mean, and its 95% confidence interval.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct Estimate {
    /// The geometric mean.
    pub mean: f64,
    /// The interval's lower end.
    pub low: f64,
    /// Its upper end.
    pub high: f64,
}

impl Estimate {
    /// From two or more positive samples.
    pub(super) fn of(samples: impl IntoIterator<Item = f64>) -> Self {
        let logs: Vec<_> = samples.into_iter().map(f64::ln).collect();
        let (count, freedom) = (logs.len() as f64, logs.len() - 1);
        let mean = logs.iter().sum::<f64>() / count;
        let variance = logs.iter().map(|log| (log - mean).powi(2)).sum::<f64>() / freedom as f64;
        // Past the table, this is within 0.5% of the true quantile.
        let quantile = STUDENT.get(freedom - 1).copied().unwrap_or(1.96 + 2.6 / freedom as f64);
        let margin = quantile * (variance / count).sqrt();
        Self { mean: mean.exp(), low: (mean - margin).exp(), high: (mean + margin).exp() }
    }

    /// Whether a ratio differs from 1 by more than the noise.
    pub fn is_significant(self) -> bool {
        self.high < 1.0 || self.low > 1.0
    }
}

/// How long a program runs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RunTime {
    /// In seconds.
    pub seconds: Estimate,
    /// Over the time of the program that it is compared with, round by round.
    pub ratio: Estimate,
    /// Whether that ratio differs from 1 by more than the noise.
    pub significant: bool,
}

impl RunTime {
    pub(super) fn new(seconds: &[f64], others: &[f64]) -> Self {
        let ratio = Estimate::of(seconds.iter().zip(others).map(|(own, other)| own / other));
        let seconds = Estimate::of(seconds.iter().copied());
        Self { seconds, ratio, significant: ratio.is_significant() }
    }
}

pub(super) struct Executable {
    linker: Linker,
    path: PathBuf,
}

impl Executable {
    pub(super) fn link(object: &[u8], target: &Triple) -> Result<Self, Error> {
        let mut linker = Linker::new()?;
        linker.set_target(target);
        linker.add_object(object)?;
        Ok(Self { path: linker.link()?, linker })
    }

    /// The seconds of one run, with nothing on standard input.
    pub(super) fn run(&self, args: &[OsString]) -> Result<(f64, Output), Error> {
        let toolchain = self.linker.toolchain();
        let mut command = toolchain.command(&self.path, "program".as_ref());
        command.args(args).stdin(Stdio::null());
        let start = Instant::now();
        let output = command.output().map_err(|cause| toolchain.no_start(&self.path, cause))?;
        Ok((start.elapsed().as_secs_f64(), output))
    }
}

/// The runs of each of `programs`. They take turns, and a different one starts each round.
pub(super) fn in_turns(
    programs: &[&Executable],
    rounds: usize,
    args: &[OsString],
    must_stop: impl Fn() -> bool,
) -> Result<Vec<Runs>, Error> {
    let mut all = vec![Runs::default(); programs.len()];
    for round in 0..rounds {
        for turn in (0..programs.len())
            .map(|turn| (round + turn) % programs.len())
            .take_while(|_| !must_stop())
        {
            let (seconds, behaviour) = programs[turn].run(args)?;
            all[turn].seconds.push(seconds);
            all[turn].varies |=
                all[turn].behaviour.as_ref().is_some_and(|first| *first != behaviour);
            all[turn].behaviour = Some(behaviour);
        }
    }
    Ok(all)
}

#[derive(Clone, Default)]
pub(super) struct Runs {
    pub(super) seconds: Vec<f64>,
    pub(super) behaviour: Option<Output>,
    /// Whether its own runs differ, as when it prints the time.
    pub(super) varies: bool,
}

impl Runs {
    /// The last status, if a signal ended the program.
    pub(super) fn crash(&self) -> Option<ExitStatus> {
        Some(self.behaviour.as_ref()?.status).filter(|status| status.code().is_none())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_difference_inside_the_noise_is_none() {
        let others = [1.0; 5];
        assert!(!RunTime::new(&[0.9, 1.1, 0.95, 1.02, 0.93], &others).significant);
        let faster = RunTime::new(&[0.9, 0.91, 0.89, 0.9, 0.92], &others);
        assert!(faster.significant);
        assert!(
            (faster.ratio.low - 0.8899).abs() < 1e-3 && (faster.ratio.high - 0.9182).abs() < 1e-3
        );
    }
}
