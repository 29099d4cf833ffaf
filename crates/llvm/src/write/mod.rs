//! Writes a module: its data, declarations, attributes and metadata.

mod function;
mod syntax;

use std::collections::BTreeSet;
use std::fmt::{self, Write};

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;
use sinopia_ir::{AliasTag, Data, Linkage, Module, Symbol, SymbolKind, SymbolTraits};
use target_lexicon::{Architecture, Triple};

use syntax::{attributes, bytes, global, joined, param, result};

/// What LLVM is to compile for. These become attributes, which override its command line.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options<'a> {
    /// The processor; by default the target's baseline.
    pub cpu: Option<&'a str>,
    /// Optimise for size.
    pub small: bool,
}

/// The text of `module`, which must be valid.
pub fn write(module: &Module, options: &Options) -> String {
    let (out, intrinsics, metadata, known_metadata, tags) = Default::default();
    let mut writer = Writer { module, out, intrinsics, metadata, known_metadata, tags };
    writer.module(options).expect("writing to a string cannot fail");
    writer.out
}

/// `triple` as LLVM spells it.
pub fn triple_name(triple: &Triple) -> String {
    triple.to_string().replace("riscv64gc", "riscv64")
}

struct Writer<'a> {
    module: &'a Module,
    out: String,
    /// The declarations of the intrinsics that were called.
    intrinsics: BTreeSet<String>,
    metadata: Vec<String>,
    known_metadata: FxHashMap<String, usize>,
    /// The type node of each alias tag.
    tags: SecondaryMap<AliasTag, usize>,
}

/// A run of zeros up to this long is spelled out, so that a C string keeps its NUL.
const SPELLED_ZEROS: u64 = 64;

impl Writer<'_> {
    fn module(&mut self, options: &Options) -> fmt::Result {
        let module = self.module;
        let is_x86 = module.triple.architecture == Architecture::X86_64;
        let layout = match is_x86 {
            true => {
                "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-i128:128-f80:128-n8:16:32:64-S128"
            }
            false => "e-m:e-p:64:64-i64:64-i128:128-n32:64-S128",
        };
        writeln!(self.out, "target datalayout = \"{layout}\"")?;
        writeln!(self.out, "target triple = {}\n", bytes(triple_name(&module.triple).as_bytes()))?;
        for (tag, data) in &module.alias_tags {
            let root = self.node("!\"sinopia\"".into());
            let parent = data.parent.map_or(root, |parent| self.tags[parent]);
            self.tags[tag] =
                self.node(format!("!{}, !{parent}, i64 0", bytes(data.name.as_bytes())));
        }
        for (symbol, data) in module.live_symbols().filter(|&(id, _)| module.bodies[id].is_none()) {
            let (name, linkage) = (global(module, symbol), self.linkage(symbol));
            match &data.kind {
                SymbolKind::Data(Some(data)) => self.datum(symbol, data)?,
                &SymbolKind::Function { signature, attrs } => {
                    let signature = module.signature(signature);
                    let params = signature.params.iter().map(|&each| param(each).to_string());
                    let params = joined(params.chain(signature.fixed_params.map(|_| "...".into())));
                    let (result, attrs) = (result(signature), attributes(attrs));
                    writeln!(
                        self.out,
                        "declare {linkage} {result} {name}({params}){attrs} nounwind"
                    )?;
                }
                &SymbolKind::Alias { target, offset } => {
                    writeln!(
                        self.out,
                        "{name} = {linkage} alias i8, ptr {}",
                        self.address(target, offset as i64)
                    )?;
                }
                _ => writeln!(self.out, "{name} = {linkage} global [0 x i8]")?,
            }
        }
        let retained =
            module.live_symbols().filter(|(_, data)| data.traits.contains(SymbolTraits::RETAINED));
        let retained: Vec<_> =
            retained.map(|(symbol, _)| format!("ptr {}", global(module, symbol))).collect();
        if !retained.is_empty() {
            let list = format!("[{} x ptr] [{}]", retained.len(), retained.join(", "));
            writeln!(self.out, r#"@llvm.used = appending global {list}, section "llvm.metadata""#)?;
        }
        module.functions().try_for_each(|func| self.function(func))?;

        writeln!(self.out)?;
        self.intrinsics.iter().try_for_each(|each| writeln!(self.out, "declare {each}"))?;
        write!(self.out, "attributes #0 = {{ nounwind uwtable")?;
        match options.cpu {
            None if is_x86 => write!(self.out, r#" "target-cpu"="x86-64" "tune-cpu"="generic""#)?,
            // Only LLVM's command line knows `native`, and `rv64gc` is no processor to it.
            None | Some("native" | "rv64gc") => {}
            Some(cpu) => write!(self.out, r#" "target-cpu"={}"#, bytes(cpu.as_bytes()))?,
        }
        if !is_x86 {
            write!(self.out, r#" "target-features"="+64bit,+a,+c,+d,+f,+m""#)?;
        }
        writeln!(self.out, "{} }}", if options.small { " optsize" } else { "" })?;
        let mut nodes = self.metadata.iter().enumerate();
        nodes.try_for_each(|(number, node)| writeln!(self.out, "!{number} = !{{{node}}}"))
    }

    /// The number of the metadata node with these operands.
    fn node(&mut self, operands: String) -> usize {
        *self.known_metadata.entry(operands).or_insert_with_key(|operands| {
            self.metadata.push(operands.clone());
            self.metadata.len() - 1
        })
    }

    /// The words that say who can see `symbol`, and whether each thread has its own.
    fn linkage(&self, symbol: Symbol) -> String {
        let (data, is_defined) = (&self.module.symbols[symbol], self.module.defines(symbol));
        let (linkage, traits) = match data.linkage {
            Linkage::Internal => (Some("internal"), data.traits & SymbolTraits::THREADLOCAL),
            Linkage::Common => (Some("common"), data.traits),
            Linkage::Weak => (Some(if is_defined { "weak" } else { "extern_weak" }), data.traits),
            Linkage::External => ((!is_defined).then_some("external"), data.traits),
        };
        let words = [
            (SymbolTraits::NEARBY, "dso_local"),
            (SymbolTraits::HIDDEN, "hidden"),
            (SymbolTraits::PROTECTED, "protected"),
            (SymbolTraits::THREADLOCAL, "thread_local(initialexec)"),
        ];
        let words =
            words.into_iter().filter_map(|(each, word)| traits.contains(each).then_some(word));
        linkage.into_iter().chain(words).collect::<Vec<_>>().join(" ")
    }

    /// The clause for the section of `symbol`, after `separator`, if it has one.
    fn section(&self, symbol: Symbol, separator: &str) -> String {
        let section = self.module.symbols[symbol].section.iter();
        section.map(|name| format!("{separator} section {}", bytes(name.as_bytes()))).collect()
    }

    fn address(&self, symbol: Symbol, offset: i64) -> String {
        match (global(self.module, symbol), offset) {
            (name, 0) => name.to_string(),
            (name, _) => format!("getelementptr (i8, ptr {name}, i64 {offset})"),
        }
    }

    fn datum(&mut self, symbol: Symbol, data: &Data) -> fmt::Result {
        let mut parts = Vec::new();
        let mut done = 0;
        for relocation in &data.relocations {
            byte_parts(data, done, relocation.offset, &mut parts);
            parts.push(("ptr".into(), self.address(relocation.symbol, relocation.addend)));
            done = relocation.offset + 8;
        }
        byte_parts(data, done, data.size, &mut parts);
        let (name, linkage) = (global(self.module, symbol), self.linkage(symbol));
        write!(
            self.out,
            "{name} = {linkage} {} ",
            if data.writable { "global" } else { "constant" }
        )?;
        if let [(ty, value)] = &parts[..] {
            write!(self.out, "{ty} {value}")?;
        } else {
            let types = joined(parts.iter().map(|(ty, _)| ty));
            let values = joined(parts.iter().map(|(ty, value)| format!("{ty} {value}")));
            write!(self.out, "<{{ {types} }}> <{{ {values} }}>")?;
        }
        writeln!(self.out, "{}, align {}", self.section(symbol, ","), data.align.bytes())
    }
}

/// Adds the types and values that spell the bytes `start..end` of `data`.
fn byte_parts(data: &Data, start: u64, end: u64, parts: &mut Vec<(String, String)>) {
    let known = |offset: u64| data.bytes.len().min(offset as usize);
    let mut spelled = data.bytes[known(start)..known(end)].to_vec();
    if !spelled.is_empty() && end - start - spelled.len() as u64 <= SPELLED_ZEROS {
        spelled.resize((end - start) as usize, 0);
    }
    if !spelled.is_empty() {
        parts.push((format!("[{} x i8]", spelled.len()), format!("c{}", bytes(&spelled))));
    }
    let zeros = end - start - spelled.len() as u64;
    if zeros > 0 {
        parts.push((format!("[{zeros} x i8]"), "zeroinitializer".into()));
    }
}
