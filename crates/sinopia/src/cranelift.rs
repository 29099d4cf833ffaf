//! The route through Cranelift. A function that it declines takes the native route.

use std::time::Instant;

use sinopia_codegen::{MachineCode, Target};
use sinopia_cranelift::Error::{Declined, Failed};
use sinopia_cranelift::{Compiler, Cranelift, Options};
use sinopia_ir::Function;

use crate::backend::Job;
use crate::{Error, Format};

const STAGE: &str = "(cranelift)";

fn set_up(job: &Job, target: &impl Target) -> Result<Cranelift, Error> {
    let options = Options {
        optimize: job.options.cranelift_opt,
        schedule_for: job.schedules().then(|| *target.cpu()),
        verify: job.options.verify,
        listing: job.format == Format::Assembly,
        debug: job.options.debug,
    };
    Cranelift::new(&job.module.triple, &target.extensions(), options)
        .map_err(|error| Error::Bug(error.to_string()))
}

pub(crate) fn text(job: &Job, target: &impl Target, bodies: &[&Function]) -> Result<String, Error> {
    let cranelift = set_up(job, target)?;
    let texts = job.each(bodies, || Compiler::new(&cranelift), Compiler::text);
    let describe = |(func, text): (&&Function, Result<String, _>)| {
        let text = text.unwrap_or_else(|why| format!("; It is compiled natively: {why}.\n"));
        format!("; {:?}\n{text}\n", job.module.symbols[func.symbol].name)
    };
    Ok(bodies.iter().zip(texts).map(describe).collect())
}

pub(crate) fn compile(
    job: &mut Job,
    target: &impl Target,
    bodies: &[&Function],
) -> Result<Vec<MachineCode>, Error> {
    let (start, cranelift) = (Instant::now(), set_up(job, target)?);
    let results = job.each(bodies, || Compiler::new(&cranelift), Compiler::compile);
    job.record_time(STAGE, start);
    let (mut functions, mut declined) = (Vec::with_capacity(bodies.len()), Vec::new());
    for (&func, result) in bodies.iter().zip(results) {
        match result {
            Ok(code) => functions.push(code),
            Err(Declined(_)) => declined.push(func),
            Err(error @ Failed(_)) => return Err(Error::Bug(job.locate(func, error))),
        }
    }
    job.record_count(STAGE, "functions", functions.len());
    job.record_count(STAGE, "functions left to the native route", declined.len());
    job.record_count(STAGE, "code bytes", functions.iter().map(|code| code.text.len()).sum());
    if !declined.is_empty() {
        functions.extend(job.natively(target, &declined)?);
        functions.sort_by_key(|code| code.symbol);
    }
    Ok(functions)
}
