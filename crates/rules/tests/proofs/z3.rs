//! Asks Z3 about a rule.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use sinopia_ir::Type;
use sinopia_rules::{Obligation, Rule};

/// Z3's measure of work, which unlike time is the same on every machine.
const WORK_LIMIT: u32 = 3_000_000;

pub(crate) enum Verdict {
    /// This many of the first instances hold, and Z3 gave up on the next.
    Proved(usize),
    /// These types and this model show that it is wrong.
    Refuted(Vec<Type>, String),
    NeverApplies,
}

pub(crate) fn prove(rule: &Rule, instances: &[Vec<Type>]) -> Verdict {
    let mut z3 = Command::new("z3")
        .arg("-in")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .expect("z3 runs (Debian: z3)");
    let mut input = z3.stdin.take().unwrap();
    let mut lines = BufReader::new(z3.stdout.take().unwrap()).lines().map(Result::unwrap);
    let mut ask = move |commands: &str| {
        writeln!(input, "{commands} (echo \"end\")").unwrap();
        let answer = lines.by_ref().take_while(|line| line != "end").collect::<Vec<_>>().join("\n");
        assert!(!answer.contains("(error"), "{answer}\n{commands}");
        answer
    };
    let start = format!("(reset) (set-option :rlimit {WORK_LIMIT})\n");
    let obligations = || instances.iter().map(|types| (types, Obligation::new(rule, types)));
    let mut verdict = Verdict::NeverApplies;
    if obligations()
        .any(|(_, obligation)| ask(&format!("{start}{} (check-sat)", obligation.applies)) == "sat")
    {
        verdict = Verdict::Proved(instances.len());
        for (index, (types, Obligation { applies, is_wrong })) in obligations().enumerate() {
            verdict = match &*ask(&format!("{start}{applies}{is_wrong} (check-sat)")) {
                "unsat" => continue,
                "sat" => Verdict::Refuted(types.clone(), ask("(get-model)")),
                _ => Verdict::Proved(index),
            };
            break;
        }
    }
    drop(ask);
    z3.wait().unwrap();
    verdict
}
