//! Checks every form of every instruction against `llvm-mc`.

use std::io::{Seek, Write};
use std::process::Command;

use super::*;

/// What `llvm-mc` makes of each instruction's text, with these extensions.
fn assembled(insts: &[Instruction], extensions: &str) -> Vec<Vec<u8>> {
    let mut input = tempfile::tempfile().unwrap();
    let lines: String = insts.iter().map(|inst| inst.text(None) + "\n").collect();
    input.write_all(lines.as_bytes()).unwrap();
    input.rewind().unwrap();
    let output = Command::new("llvm-mc-19")
        .args(["-triple=riscv64", "-show-encoding", &format!("-mattr={extensions}")])
        .stdin(input)
        .output()
        .expect("llvm-mc-19 is in the package llvm-19");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let text = String::from_utf8(output.stdout).unwrap();
    let lists = text.lines().filter_map(|line| line.split_once("encoding: [")?.1.strip_suffix(']'));
    let byte = |hex: &str| u8::from_str_radix(&hex[2..], 16).unwrap();
    let encodings: Vec<_> = lists.map(|list| list.split(',').map(byte).collect()).collect();
    assert_eq!(encodings.len(), insts.len());
    encodings
}

fn check(insts: &[Instruction], extensions: &str, encode: fn(Instruction, &mut Vec<u8>)) {
    for (&inst, expected) in insts.iter().zip(assembled(insts, extensions)) {
        let mut bytes = Vec::new();
        encode(inst, &mut bytes);
        assert_eq!(bytes, expected, "{}", inst.text(None));
        assert_eq!(Instruction::decode(&bytes), Some((inst, bytes.len())));
    }
}

#[test]
fn every_wide_form_agrees_with_llvm_in_each_bit_of_each_operand() {
    let mut insts = Vec::new();
    for &mnemonic in Mnemonic::ALL {
        let has = |field: usize| u8::from(mnemonic.row().syntax.contains(FIELDS[field].1));
        let usual = [0, 1, 2].map(|field| has(field) * (5 + field as u8));
        for (field, reg) in (0..3).flat_map(|field| (0..32).map(move |reg| (field, reg))) {
            let mut registers = usual;
            registers[field] = has(field) * reg;
            insts.push(mnemonic.of(registers, 0));
        }
        let numbers = (0..21).flat_map(|bit| [1 << bit, -1 << bit, (1 << bit) - 1, (2 << bit) - 2]);
        insts.extend(numbers.map(|number| mnemonic.of(usual, number)));
    }
    // `mv` stands for another instruction where there is no compression.
    insts.retain(|inst| inst.is_encodable() && !inst.text(None).starts_with("mv "));
    check(&insts, "+m,+a,+f,+d", Instruction::encode_wide);
}

#[test]
fn every_compressed_instruction_agrees_with_llvm() {
    let mut insts: Vec<_> = (0..=u16::MAX).filter_map(compressed::expand).collect();
    // A small step of `sp` has two encodings, and either assembler may take either.
    insts.retain(|inst| inst.registers != [SP, SP, ZERO] || !(-32..32).contains(&inst.immediate));
    assert!(insts.len() > 46_000, "{}", insts.len());
    check(&insts, "+m,+a,+f,+d,+c", Instruction::encode);
}
