//! DWARF 4: one unit, with the lines, functions, inlined calls, variables and types of a module.

mod locations;
mod scopes;
mod types;

use cranelift_entity::{EntityRef, PrimaryMap, SecondaryMap};
use gimli::write::{
    Address, AttributeValue, DwarfUnit, FileId, LineProgram, LineString, Range, RangeList,
    Sections, UnitEntryId,
};
use gimli::{DwAt, DwTag, Encoding, Format, LineEncoding};
use rustc_hash::FxHashMap;
use sinopia_codegen::MachineCode;
use sinopia_ir::debug::{Declaration, SourceFunction, SourceType, Variable};
use sinopia_ir::{File, Function, Module, Position, Symbol};

use crate::Error;
use crate::unwind::Section;

const ENCODING: Encoding = Encoding { format: Format::Dwarf32, version: 4, address_size: 8 };
/// When it steps into a function, gdb trusts the line table to say where the prologue ends only if
/// this starts with "clang ".
const PRODUCER: &str = concat!("clang style DWARF, by sinopia ", env!("CARGO_PKG_VERSION"));

struct Writer<'a> {
    module: &'a Module,
    dwarf: DwarfUnit,
    files: PrimaryMap<File, FileId>,
    types: SecondaryMap<SourceType, Option<UnitEntryId>>,
    /// The types that have an entry with nothing in it yet.
    unfinished: Vec<SourceType>,
    /// The entry that stands for each function that has been inlined.
    inlined: FxHashMap<(Option<SourceFunction>, Symbol), UnitEntryId>,
    /// The first entry of each variable, which the length of an array may name.
    variables: SecondaryMap<Variable, Option<UnitEntryId>>,
}

fn address(symbol: Symbol) -> Address {
    Address::Symbol { symbol: symbol.index(), addend: 0 }
}

/// DWARF's strings end at a zero byte, and some may not be empty.
fn bytes(text: &str) -> Vec<u8> {
    if text.is_empty() { "?".into() } else { text.replace('\0', "?").into() }
}

/// The sections that describe `functions`. Their relocations name symbols by index.
pub(crate) fn describe(
    module: &Module,
    functions: &[MachineCode],
) -> Result<Sections<Section>, Error> {
    let current = || std::env::current_dir().unwrap_or_default().display().to_string();
    let directory = module.debug.directory.clone().unwrap_or_else(current);
    let name = module.files.values().next().map_or("", String::as_str);
    let string = |text| LineString::String(bytes(text));
    let mut lines = LineProgram::new(
        ENCODING,
        LineEncoding::default(),
        string(&directory),
        None,
        string(name),
        None,
    );
    let here = lines.default_directory();
    let files =
        module.files.values().map(|path| lines.add_file(string(path), here, None)).collect();
    let mut dwarf = DwarfUnit::new(ENCODING);
    dwarf.unit.line_program = lines;

    let (root, (types, unfinished, inlined, variables)) = (dwarf.unit.root(), Default::default());
    let mut writer = Writer { module, dwarf, files, types, unfinished, inlined, variables };
    writer.set_text(root, gimli::DW_AT_producer, PRODUCER);
    writer.set_text(root, gimli::DW_AT_name, name);
    writer.set_text(root, gimli::DW_AT_comp_dir, &directory);
    writer.set(root, gimli::DW_AT_language, AttributeValue::Language(gimli::DW_LANG_C11));
    module.debug.globals.iter().for_each(|&global| _ = writer.variable(root, global));

    let mut ranges = Vec::new();
    for code in functions.iter().filter(|code| !code.text.is_empty()) {
        let func = module.bodies[code.symbol].as_deref().expect("code comes from a body");
        let rows = code.map.origins.iter().map(|&(offset, inst)| (offset, func.position(inst)));
        let rows: Vec<_> = rows.filter(|(_, position)| position.is_known()).collect();
        let Some(own) = writer.own_declaration(func) else { continue };
        writer.lines(func, &own, &rows, code.text.len());
        writer.function(func, &own, &rows, code);
        ranges.push(Range::StartLength {
            begin: address(code.symbol),
            length: code.text.len() as u64,
        });
    }
    if !ranges.is_empty() {
        let ranges = writer.dwarf.unit.ranges.add(RangeList(ranges));
        writer.set(root, gimli::DW_AT_low_pc, AttributeValue::Address(Address::Constant(0)));
        writer.set(root, gimli::DW_AT_ranges, AttributeValue::RangeListRef(ranges));
    }
    writer.finish_types();

    let mut sections = Sections::new(Section::new());
    writer.dwarf.write(&mut sections)?;
    Ok(sections)
}

impl Writer<'_> {
    fn add(&mut self, parent: UnitEntryId, tag: DwTag, name: Option<&str>) -> UnitEntryId {
        let entry = self.dwarf.unit.add(parent, tag);
        name.into_iter().for_each(|name| self.set_text(entry, gimli::DW_AT_name, name));
        entry
    }

    fn set(&mut self, entry: UnitEntryId, name: DwAt, value: AttributeValue) {
        self.dwarf.unit.get_mut(entry).set(name, value);
    }

    fn set_text(&mut self, entry: UnitEntryId, name: DwAt, text: &str) {
        let text = self.dwarf.strings.add(bytes(text));
        self.set(entry, name, AttributeValue::StringRef(text));
    }

    fn set_number(&mut self, entry: UnitEntryId, name: DwAt, number: impl Into<u64>) {
        self.set(entry, name, AttributeValue::Udata(number.into()));
    }

    fn set_file(&mut self, entry: UnitEntryId, name: DwAt, file: File) {
        self.set(entry, name, AttributeValue::FileIndex(Some(self.files[file])));
    }

    fn declare(
        &mut self,
        parent: UnitEntryId,
        tag: DwTag,
        declaration: &Declaration,
    ) -> UnitEntryId {
        let entry = self.add(parent, tag, Some(&declaration.name));
        self.set_file(entry, gimli::DW_AT_decl_file, declaration.file);
        self.set_number(entry, gimli::DW_AT_decl_line, declaration.line);
        self.set_type(entry, declaration.ty);
        entry
    }

    /// How `func` is declared, if it has any position. Its first stands in where nothing says.
    fn own_declaration(&self, func: &Function) -> Option<Declaration> {
        let (own, frame) = scopes::own_frame(func)?;
        if let Some(source) = frame.source {
            return Some(self.module.debug.functions[source].declaration.clone());
        }
        let positions = func.all_insts().map(|inst| func.position(inst));
        let line = positions.filter(|at| at.is_known() && at.frame == own).map(|at| at.line).min();
        let name = self.module.symbols[func.symbol].name.clone();
        Some(Declaration { name, ty: None, file: frame.file, line: line.unwrap_or(0), column: 0 })
    }

    fn lines(&mut self, func: &Function, own: &Declaration, rows: &[(u32, Position)], size: usize) {
        let program = &mut self.dwarf.unit.line_program;
        program.begin_sequence(Some(address(func.symbol)));
        let head = (own.file, own.line, own.column);
        let rows = rows
            .iter()
            .map(|&(offset, at)| (offset, (func.frames[at.frame].file, at.line, at.column)));
        let (mut previous, mut in_prologue) = (None, true);
        for (offset, place @ (file, line, column)) in [(0, head)].into_iter().chain(rows) {
            let before = previous.replace(place);
            if before == Some(place) {
                continue;
            }
            let row = program.row();
            (row.address_offset, row.file) = (offset.into(), self.files[file]);
            (row.line, row.column) = (line.into(), column.into());
            row.prologue_end = before.is_some() && std::mem::take(&mut in_prologue);
            row.is_statement =
                row.prologue_end || before.is_none_or(|old| (old.0, old.1) != (file, line));
            program.generate_row();
        }
        program.end_sequence(size as u64);
    }
}
