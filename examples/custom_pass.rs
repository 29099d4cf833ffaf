//! A pass and a rewrite rule of one's own, compared with the default pipeline.

use std::sync::LazyLock;

use sinopia::ir::{Builder, Function, Opcode};
use sinopia::lab::{self, Comparison, Contender, Outputs, Trial};
use sinopia::opt::{Action, Context, Outcome, Pass, Rules};
use sinopia::{Compiler, Options, Pipeline, Source};

const PROGRAM: &str = "
    fn main() {
        var total = 0.0;
        var bits: u64 = 1;
        for i in 0..20_000_000 {
            total = (total + 2.0) / 3.0;
            let key = i as u64;
            bits = (bits | key) * (bits & key) + (bits & !key) * (!bits & key) + 1;
        }
        print((total + 0.5) as i64, bits);
    }";

/// Multiplies by the reciprocal of a constant divisor. That may round otherwise, so no level does it.
fn reciprocals(func: &mut Function, context: &mut Context) -> Outcome {
    let divisions = func.all_insts().filter(|&inst| func.opcode(inst) == Opcode::Fdiv);
    let mut outcome = Outcome::Unchanged;
    for division in divisions.collect::<Vec<_>>() {
        let (ty, dividend) = (func.ty(division), func.arg(division, 0));
        let Some(divisor) = func.as_constant(func.arg(division, 1)).filter(|_| ty.is_float())
        else {
            continue;
        };
        let reciprocal = func.float(ty, 1.0 / ty.float_value(divisor));
        let product = Builder::before(func, division).binary(Opcode::Fmul, dividend, reciprocal);
        func.replace(division, product);
        context.count("divisions", 1);
        outcome = Outcome::Instructions;
    }
    outcome
}

static RECIPROCALS: Pass = Pass {
    name: "reciprocals",
    summary: "divides floats by multiplying",
    action: Action::Function(reciprocals),
};

static RULES: LazyLock<Rules> = LazyLock::new(|| {
    Rules::parse("(x | y) * (x & y) + (x & ~y) * (~x & y) => x * y")
        .expect("the rule is well formed")
});

static PRODUCTS: Pass = Pass {
    name: "products",
    summary: "recognises a product in disguise",
    action: Action::Function(|func, context| RULES.apply(func, context)),
};

fn compare(rounds: usize) -> Result<Comparison, Box<dyn std::error::Error>> {
    let options = Options::default();
    let module = Compiler::new(options.clone())?.read(&Source::new("example.toy", PROGRAM)?)?;
    let pipeline =
        Pipeline::parse_with("sroa,products,reciprocals,O2", &[&RECIPROCALS, &PRODUCTS])?;
    let contenders = ["O2".parse()?, Contender { name: "mine".into(), pipeline }];
    Ok(lab::compare(
        &module,
        &contenders,
        &options,
        &Trial { rounds, effects: false, ..Trial::default() },
    )?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let comparison = compare(5)?;
    assert_eq!(comparison.outputs, Outputs::Same);
    for row in comparison.pipelines {
        let (score, run) = (row.figures.score, row.run.ok_or("the program was not run")?);
        println!(
            "{:4}  {} instructions, cost {:.0}, {:.1} ms",
            row.pipeline,
            score.size,
            score.cost,
            run.seconds.mean * 1e3
        );
    }
    Ok(())
}

#[test]
fn both_passes_pay() {
    let rows = compare(0).unwrap().pipelines;
    let [usual, mine] = [0, 1].map(|index| rows[index].figures.score);
    assert!(mine.size + 4 < usual.size && mine.cost < usual.cost, "{mine:?} against {usual:?}");
}
