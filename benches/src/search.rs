//! The experiments with the search, on functions that are drawn at random from the real programs.

use std::fs;
use std::ops::RangeInclusive;
use std::path::PathBuf;
use std::process::Command;

use clap::ValueEnum;
use serde_json::Value;
use sinopia::search::{Objective, Score, extract};
use sinopia::{Compiler, Options, Source};
use sinopia_benches::real;

use crate::Result;
use crate::measure::{Bench, run};

const ROUNDS: usize = 5;
/// Sixteen passes, and the like ones of LLVM.
const SIXTEEN: [&str; 2] = [
    "sroa,simplify-cfg,early-cse,combine,sccp,thread-jumps,ranges,reassociate,rotate,licm,gvn,gvn-hoist,dse,dce,combine,simplify-cfg",
    "sroa,simplifycfg,early-cse,instcombine<no-verify-fixpoint>,sccp,jump-threading,correlated-propagation,reassociate,\
     loop(loop-rotate),loop-mssa(licm),gvn,gvn-hoist,dse,adce,instcombine<no-verify-fixpoint>,simplifycfg",
];

#[derive(Clone, Copy, ValueEnum)]
pub(crate) enum Experiment {
    /// How often FIBO beats LLVM -O3, with `opt` as its forward step: the paper's Table 2
    Llvm,
    /// How often FIBO and the search of orders beat our own -O2
    Own,
    /// How often FIBO beats the exhaustive search: the paper's Table 3
    Exhaustive,
    /// The pipelines that are evaluated each second, beside `opt`
    Speed,
}

impl Bench {
    pub(crate) fn search(
        &self,
        experiment: Experiment,
        count: Option<usize>,
        seed: u64,
    ) -> Result<()> {
        let draw = |usual, sizes, passes| self.draw(count.unwrap_or(usual), sizes, passes, seed);
        match experiment {
            Experiment::Llvm => self.against_llvm(&draw(200, 20..=300, "sroa")?),
            Experiment::Own => self.against_own(&draw(200, 20..=300, "sroa")?),
            Experiment::Exhaustive => self.against_exhaustive(&draw(50, 20..=100, "sroa")?),
            Experiment::Speed => self.speed(&draw(8, 400..=480, "")?),
        }
    }

    /// Files of one function each, that has a number of instructions in `sizes` after `passes`.
    fn draw(
        &self,
        count: usize,
        sizes: RangeInclusive<usize>,
        passes: &str,
        seed: u64,
    ) -> Result<Vec<PathBuf>> {
        let mut compiler =
            Compiler::new(Options { passes: Some(passes.parse()?), ..Options::default() })?;
        let mut modules = Vec::new();
        for program in &real::PROGRAMS {
            for unit in program.ir("x86_64")? {
                let mut module = compiler.read(&Source::open(unit)?)?;
                compiler.optimize(&mut module)?;
                modules.push(module);
            }
        }
        let all =
            modules.iter().flat_map(|module| module.functions().map(move |func| (module, func)));
        let mut fitting =
            Vec::from_iter(all.filter(|(_, func)| sizes.contains(&func.inst_count())));
        fastrand::Rng::with_seed(seed).shuffle(&mut fitting);
        println!("{} of {} functions", count.min(fitting.len()), fitting.len());
        let write = |(number, (module, func))| {
            let (mut alone, func) = extract(module, func);
            alone.define(func);
            let path = self.scratch.path().join(format!("{number}.sir"));
            Ok(fs::write(&path, alone.to_string()).map(|()| path)?)
        };
        fitting.into_iter().take(count).enumerate().map(write).collect()
    }

    /// The results of a search with `flags` on each of `inputs`, of which each core takes a share.
    fn results(&self, inputs: &[PathBuf], flags: &str) -> Result<Vec<Value>> {
        let search = |share: &[PathBuf]| {
            let mut command = Command::new(&self.sinopia);
            command.args(["search", "-j1", "--format=json"]).args(flags.split(' ')).args(share);
            run(&mut command).map(|(_, output)| output).map_err(|error| error.to_string())
        };
        let shares =
            inputs.chunks(inputs.len().div_ceil(std::thread::available_parallelism()?.get()));
        let outputs = std::thread::scope(|scope| {
            let threads = Vec::from_iter(shares.map(|share| scope.spawn(move || search(share))));
            Vec::from_iter(
                threads.into_iter().map(|thread| thread.join().expect("it does not panic")),
            )
        });
        let mut results = Vec::new();
        for output in outputs {
            let mut report: Value = serde_json::from_slice(&output?)?;
            results.extend(serde_json::from_value::<Vec<Value>>(report["results"].take())?);
        }
        Ok(results)
    }

    /// Runs FIBO with `flags`, and prints how often each round has beaten `rivals` or the baseline.
    fn fibo_row(
        &self,
        inputs: &[PathBuf],
        flags: &str,
        rivals: Option<&[Value]>,
    ) -> Result<Vec<Value>> {
        let results =
            self.results(inputs, &format!("--strategy=fibo --objective=both -k{ROUNDS} {flags}"))?;
        let wins = |round: usize| {
            let is_won = |(index, result): &(usize, &Value)| {
                let rounds = result["functions"][0]["rounds"].as_array().map_or(&[][..], |all| all);
                let best = rounds.get(round).or(rounds.last()).unwrap_or(&result["best"]);
                beats(best, rivals.map_or(&result["baseline"], |rivals| &rivals[*index]["best"]))
            };
            results.iter().enumerate().filter(is_won).count()
        };
        println!(
            "{flags}\n  wins at k = 1, 2, …: {:?}; {}",
            Vec::from_iter((0..ROUNDS).map(wins)),
            summary(&results)
        );
        Ok(results)
    }

    fn against_llvm(&self, inputs: &[PathBuf]) -> Result<()> {
        for frontier in ["none", "input", "beam --beam=4"] {
            self.fibo_row(
                inputs,
                &format!("--forward=opt --evaluations=200 --frontier={frontier}"),
                None,
            )?;
        }
        Ok(())
    }

    fn against_own(&self, inputs: &[PathBuf]) -> Result<()> {
        let mut seconds = 0.0;
        for frontier in ["none", "input", "wide", "beam"] {
            let results =
                self.fibo_row(inputs, &format!("--evaluations=2000 --frontier={frontier}"), None)?;
            seconds = total(&results, |result| &result["seconds"]) / results.len() as f64;
        }
        let results = self
            .results(inputs, &format!("--strategy=orders --objective=both --budget={seconds}"))?;
        let wins = results.iter().filter(|result| beats(&result["best"], &result["baseline"]));
        println!("orders, in the beam's time\n  wins: {}; {}", wins.count(), summary(&results));
        Ok(())
    }

    fn against_exhaustive(&self, inputs: &[PathBuf]) -> Result<()> {
        let rivals = self.results(inputs, "--strategy=exhaustive --objective=both --budget=10")?;
        let mut seconds =
            Vec::from_iter(rivals.iter().filter_map(|result| result["seconds"].as_f64()));
        seconds.sort_by(f64::total_cmp);
        let finished = rivals.iter().filter(|result| result["finished"] == true).count();
        println!(
            "exhaustive\n  {finished} finished; median {:.3} s; {}",
            seconds[seconds.len() / 2],
            summary(&rivals)
        );
        for flags in [
            "--frontier=input --evaluations=2000",
            "--evaluations=2000",
            "--frontier=input --forward=exhaustive -k2 --evaluations=20000",
        ] {
            self.fibo_row(inputs, flags, Some(&rivals))?;
        }
        Ok(())
    }

    fn speed(&self, inputs: &[PathBuf]) -> Result<()> {
        let mut product = 1.0;
        for input in inputs {
            let text = input.with_extension("ll");
            run(Command::new(&self.sinopia)
                .args(["build", "-O0", "--emit=llvm", "-o"])
                .args([&text, input]))?;
            let mut opt = Command::new(sinopia::lab::find_opt()?);
            opt.args(["-S", "-passes", SIXTEEN[1]]).arg(&text);
            let times = (0..self.rounds).map(|_| Ok(run(&mut opt)?.0.seconds));
            let theirs = times
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .fold(0.0, |most, time| time.recip().max(most));
            let found = self.results(
                std::slice::from_ref(input),
                &format!("--budget=1 --passes={}", SIXTEEN[0]),
            )?;
            let ours = total(&found, |result| &result["evaluated"])
                / total(&found, |result| &result["seconds"]);
            println!(
                "pipelines a second: {ours:.0}, and by opt {theirs:.0}; {:.0} times as many",
                ours / theirs
            );
            product *= ours / theirs;
        }
        println!("geometric mean: {:.0} times", product.powf(1.0 / inputs.len() as f64));
        Ok(())
    }
}

fn beats(score: &Value, rival: &Value) -> bool {
    let read =
        |value: &Value| serde_json::from_value::<Score>(value.clone()).expect("it is a score");
    Objective::Both.beats(read(score), read(rival))
}

fn total(results: &[Value], field: impl Fn(&Value) -> &Value) -> f64 {
    results.iter().filter_map(|result| field(result).as_f64()).sum()
}

fn summary(results: &[Value]) -> String {
    let ratio = |measure: &str| {
        total(results, |result| &result["best"][measure])
            / total(results, |result| &result["baseline"][measure])
    };
    let refusals = results.iter().filter_map(|result| result["refusals"][0].as_str());
    format!(
        "instructions ×{:.3}, bytes ×{:.3}; {:.0} evaluations in {:.0} s; {} with refusals",
        ratio("size"),
        ratio("bytes"),
        total(results, |result| &result["evaluated"]),
        total(results, |result| &result["seconds"]),
        refusals.inspect(|why| eprintln!("refused: {why}")).count(),
    )
}
