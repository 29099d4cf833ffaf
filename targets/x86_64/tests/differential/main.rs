//! Runs random functions natively, and compares their results with what `evaluate` says.
//!
//! They mix every operation at regular and odd widths with branches, switches, loops, calls and
//! memory, and keep more values live than there are registers. `SINOPIA_SEEDS` sets how many.

mod generator;

use std::process::Command;

use sinopia_codegen::{Compiler, MachineCode, Options, Target};
use sinopia_ir::*;
use sinopia_x86_64::X86_64;

use crate::generator::Generator;

fn data(words: &[u64], relocations: Vec<Relocation>) -> Option<Data> {
    let bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
    Some(Data {
        size: bytes.len() as u64,
        align: Align::natural(Type::I64),
        writable: false,
        bytes,
        relocations,
    })
}

/// A function for each seed, and the table of them that `driver.c` reads.
fn module(seeds: std::ops::Range<u64>) -> Module {
    let mut module = Module::new(target_lexicon::HOST);
    let types = Signature::new(&[Type::I64; 7], &[Type::I64]);
    let callee =
        module.declare_function("last_of_seven", Linkage::External, types.clone(), Attrs::empty());
    let callee = (callee, module.intern_signature(types.clone()), &types);
    let (mut table, mut relocations) = (Vec::new(), Vec::new());
    for seed in seeds {
        let signature = Signature::new(&[Type::PTR; 2], &[]);
        let symbol = module.declare_function(
            format!("f{seed}"),
            Linkage::Internal,
            signature,
            Attrs::empty(),
        );
        let mut func = module.start_body(symbol);
        let (words, count) = Generator::new(seed, &mut func, callee).run();
        module.define(func);
        let rows =
            module.declare_data(format!("rows{seed}"), Linkage::Internal, data(&words, Vec::new()));
        let offset = 8 * table.len() as u64;
        relocations.push(Relocation { offset, symbol, addend: 0 });
        relocations.push(Relocation { offset: offset + 16, symbol: rows, addend: 0 });
        table.extend([0, count as u64, 0]);
    }
    table.push(0);
    module.declare_data("tests", Linkage::External, data(&table, relocations));
    verify_module(&module).unwrap();
    module
}

fn run(cpu: &str, first_seed: u64, file: &str, write: fn(&Module, &[MachineCode]) -> Vec<u8>) {
    let count = std::env::var("SINOPIA_SEEDS").map_or(300, |count| count.parse().unwrap());
    let (module, target) = (module(first_seed..first_seed + count), X86_64::named(cpu).unwrap());
    let options = Options {
        schedule: true,
        verify: true,
        for_speed: true,
        tail_calls: true,
        frame_pointers: false,
        time: false,
        debug: false,
    };
    let mut compiler = Compiler::new(target, options);
    let code: Vec<_> =
        module.functions().map(|func| compiler.compile(&module, func).unwrap().0).collect();

    let folder = tempfile::tempdir().unwrap();
    let [file, program] = [file, "program"].map(|name| folder.path().join(name));
    std::fs::write(&file, write(&module, &code)).unwrap();
    let driver = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/differential/driver.c");
    assert!(
        Command::new("cc")
            .arg(driver)
            .arg(&file)
            .arg("-o")
            .arg(&program)
            .status()
            .unwrap()
            .success()
    );
    let output = Command::new(&program).output().unwrap();
    let complaint = String::from_utf8_lossy(&output.stdout);
    if let Some((index, _)) = complaint.split_once(':') {
        let index = index.parse().unwrap();
        println!("{}", module.functions().nth(index).unwrap().display(&module));
    }
    assert!(output.status.success(), "{}: function {complaint}", output.status);
}

fn object(module: &Module, code: &[MachineCode]) -> Vec<u8> {
    sinopia_emit::write_object(module, code).unwrap()
}

#[test]
fn baseline_code_computes_what_the_ir_means() {
    run("x86-64", 0, "code.o", object);
}

#[test]
fn code_for_this_processor_computes_what_the_ir_means() {
    run("native", 1 << 20, "code.o", object);
}

#[test]
fn assembly_text_computes_what_the_ir_means() {
    run("x86-64", 2 << 20, "code.s", |module, code| {
        sinopia_x86_64::assembly(module, code).text.into()
    });
}
