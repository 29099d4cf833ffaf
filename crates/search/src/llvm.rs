//! LLVM's `opt -O3` as FIBO's forward step.
//!
//! Starting `opt` takes longer than optimising a function, so a whole batch of versions goes into one
//! module, under different names. None calls another, so each is optimised as if it were alone.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::atomic::Ordering;

use rustc_hash::FxHashMap;
use sinopia_ir::{Builder, Function, Linkage, Opcode, SymbolData};

use crate::subject::{Subject, Version};
use crate::transplant::transplant;
use crate::{Error, Score, structural_hash};

/// How paths name this step.
const NAME: &str = "opt -O3";

/// What `opt` makes of each of `versions`; none for one that our reader then refuses.
pub(crate) fn optimize(
    opt: &Path,
    subject: &mut Subject<'_>,
    versions: &[Version],
) -> Result<Vec<Option<Version>>, Error> {
    if versions.is_empty() {
        return Ok(Vec::new());
    }
    // LLVM names a switch's table after its function, and no two tables may share a name.
    let own = subject.name().to_string();
    let name_of = |version: &Version| format!("{own}.{:x}", structural_hash(&version.func));
    let mut batch = subject.module.clone().into_owned();
    for version in versions {
        let mut func = version.func.clone();
        let kind = batch.symbols[func.symbol].kind.clone();
        func.symbol =
            batch.symbols.push(SymbolData::new(name_of(version), Linkage::External, kind));
        batch.define(func);
    }
    let text = match run(opt, &sinopia_llvm::write(&batch, &sinopia_llvm::Options::default())) {
        // An interrupt from the terminal reaches `opt` too.
        Err(_) if subject.meter.progress.interrupted.load(Ordering::Relaxed) => {
            return Ok(vec![None; versions.len()]);
        }
        text => text?,
    };
    let Ok(mut result) = sinopia_llvm::read(&text, false) else {
        if versions.len() == 1 {
            return Ok(vec![None]);
        }
        let (first, second) = versions.split_at(versions.len() / 2);
        return Ok([optimize(opt, subject, first)?, optimize(opt, subject, second)?].concat());
    };
    // Symbols are matched by name, so those that LLVM added must not be taken for any others.
    let is_private = |name: &str| {
        let whole = subject.whole;
        whole.find_symbol(name).is_some_and(|it| whole.symbols[it].linkage == Linkage::Internal)
    };
    for symbol in result.symbols.values_mut().filter(|it| batch.find_symbol(&it.name).is_none()) {
        if symbol.linkage == Linkage::Internal {
            symbol.name = format!("{own}.{}.{}", symbol.name, subject.module.symbols.len());
        } else if is_private(&symbol.name) {
            return Ok(vec![None; versions.len()]);
        }
    }
    let names = result.functions().map(|func| result.symbols[func.symbol].name.clone());
    let sizes: FxHashMap<_, _> = names.zip(sizes(&text)).collect();
    let read_back = |version: &Version| {
        let name = name_of(version);
        let symbol = result.find_symbol(&name)?;
        let func = *result.bodies[symbol].take()?;
        let mut func = transplant(func, &result, subject.module.to_mut(), &own);
        if subject.module.signature(func.signature).results.is_empty() {
            return_nothing(&mut func);
        }
        let score = Score { size: sizes[&name], ..Score::of(&func, &subject.search.cpu) };
        Some(Version::new(&version.path, NAME, func, score))
    };
    Ok(versions.iter().map(read_back).collect())
}

/// LLVM is told that a function returns the pointer to its struct result, which ours leaves implied.
fn return_nothing(func: &mut Function) {
    for block in Vec::from_iter(func.blocks()) {
        if func.opcode(func.terminator(block)) == Opcode::Return {
            func.remove_terminator(block);
            Builder::at_end(func, block).ret(&[]);
        }
    }
}

fn run(opt: &Path, text: &str) -> Result<String, Error> {
    let failed = |cause| Error::Llvm(format!("cannot run {}: {cause}", opt.display()));
    let file = tempfile::NamedTempFile::new().map_err(failed)?;
    fs::write(&file, text).map_err(failed)?;
    let output = Command::new(opt).args(["-O3", "-S"]).arg(file.path()).output().map_err(failed)?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        return Err(Error::Llvm(format!("{} failed: {}", opt.display(), complaint.trim_end())));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The number of instructions in each function that `text` defines, phis included.
fn sizes(text: &str) -> impl Iterator<Item = usize> {
    // The cases of a switch are indented further, and its closing bracket is not.
    let is_instruction =
        |line: &&str| line.strip_prefix("  ").is_some_and(|rest| !rest.starts_with([' ', ']']));
    let bodies = text.split("\ndefine ").skip(1);
    bodies.map(move |body| {
        body.lines().take_while(|&line| line != "}").filter(is_instruction).count()
    })
}
