//! Runs the tests that are files, and those that drive the command. `docs/testing.md` has the formats.

mod c_programs;
mod cc;
mod command_line;
mod csmith;
mod debugging;
mod dwarf;
mod errors;
mod explain;
mod inspect;
mod library;
mod limits;
mod mutations;
mod passes;
mod profiles;
mod programs;
mod readme;
mod refusals;
mod search;
mod signatures;
mod strict_c;
mod support;
mod targets;

fn main() -> std::process::ExitCode {
    let trials = [
        programs::trials(),
        c_programs::trials(),
        cc::trials(),
        strict_c::trials(),
        readme::trials(),
        refusals::trials(),
        csmith::trials(),
        debugging::trials(),
        dwarf::trials(),
        signatures::trials(),
        targets::trials(),
        errors::trials(),
        explain::trials(),
        passes::trials(),
        profiles::trials(),
        command_line::trials(),
        inspect::trials(),
        search::trials(),
        library::trials(),
        limits::trials(),
        mutations::trials(),
    ];
    let trials = trials.into_iter().flatten().collect();
    libtest_mimic::run(&libtest_mimic::Arguments::from_args(), trials).exit_code()
}
