//! Sorts the arguments of `cc` by who must see them: clang, Sinopia, or the system's driver.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use sinopia::Error;

/// How deep response files may name other response files.
const MAX_NESTING: usize = 16;

/// Who a flag is for.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Audience {
    /// Clang, and the assembler for an assembly input.
    Preprocessor,
    Clang,
    Assembler,
    Linker,
    Everyone,
    Sinopia,
    /// It asks for output that Sinopia does not give, and no program's meaning depends on it.
    Nobody,
    /// It needs LLVM's passes or its back end, or another instruction set or ABI.
    Refused,
}

/// The first pattern that fits decides, and a flag that fits none is clang's. A final `*` stands for
/// any rest, and a final `+` for a value, which is the rest or else the next argument.
const FLAGS: [(Audience, &str); 8] = [
    (
        Audience::Sinopia,
        "--backend+ --passes+ --cpu+ --profile-generate* --profile-use+ \
         --verify --no-schedule --time-passes --stats --print-changed",
    ),
    (
        Audience::Preprocessor,
        "-I+ -D+ -U+ -include+ -imacros+ -isystem+ -iquote+ -idirafter+ -isysroot+ \
        -iprefix+ -iwithprefixbefore+ -iwithprefix+ -MF+ -MT+ -MQ+ -MD -MMD -MP -Wp,* -Xpreprocessor+ -undef",
    ),
    (
        Audience::Clang,
        "-Xclang+ -mllvm+ --param+ -mabi=lp64d -mabi=sysv -march=rv64gc* -march=rv64imafdc*",
    ),
    (Audience::Assembler, "-Wa,* -Xassembler+"),
    (
        Audience::Linker,
        "-l+ -L+ -Wl,* -Xlinker+ -z+ -u+ -T+ -e -shared* -static* -pie -no-pie -rdynamic \
        -r -s -nostdlib -nostartfiles -nodefaultlibs -nolibc -fuse-ld=*",
    ),
    (Audience::Everyone, "-pthread -v --sysroot+ -B+"),
    (Audience::Nobody, "-g* -flto* -ffat-lto-objects -fuse-linker-plugin -pipe"),
    (
        Audience::Refused,
        "-fsanitize=* -fprofile-arcs -fprofile-generate* -fprofile-instr-generate* --coverage \
        -coverage -p -pg -finstrument-functions* -fsplit-stack -fopenmp -fopenmp=* -emit-llvm -m32 -mx32 \
        -mabi=* -march=rv* -msoft-float -mno-sse -mno-sse2 -mgeneral-regs-only",
    ),
];

/// Where the work stops.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Goal {
    #[default]
    Link,
    Object,
    Assembly,
    /// Nothing is compiled: clang preprocesses, checks or describes itself.
    Clang,
    /// The system's driver says where something of its own is.
    Driver,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Language {
    C,
    Ir,
    /// With the name that `-x` has for it.
    Assembly(&'static str),
}

/// A part of the link. Their order matters.
pub(super) enum Item {
    Source(PathBuf, Language),
    /// A file or a flag for the linker.
    Argument(OsString),
}

#[derive(Default)]
pub(super) struct Flags {
    pub(super) goal: Goal,
    pub(super) output: Option<PathBuf>,
    pub(super) items: Vec<Item>,
    pub(super) clang: Vec<OsString>,
    /// What is asked, and of which inputs, if nothing is compiled.
    pub(super) query: Vec<OsString>,
    pub(super) assembler: Vec<OsString>,
    /// Spelled as for `sinopia build`.
    pub(super) sinopia: Vec<OsString>,
    /// The first flag that cannot be honoured if anything is compiled.
    pub(super) refused: Option<String>,
}

/// `args` with each `@FILE` replaced by the words of that file.
fn expand(args: Vec<OsString>, depth: usize) -> Result<Vec<OsString>, Error> {
    let mut expanded = Vec::new();
    for arg in args {
        let Some(name) = arg.as_bytes().strip_prefix(b"@") else {
            expanded.push(arg);
            continue;
        };
        let path = Path::new(std::ffi::OsStr::from_bytes(name));
        let wrong = |why: &str| Error::Usage(format!("the response file {} {why}", path.display()));
        if depth == MAX_NESTING {
            return Err(wrong("is nested too deeply"));
        }
        let mut bytes = fs::read(path).map_err(Error::io("read", path))?;
        bytes.iter_mut().filter(|byte| **byte == b'\r').for_each(|byte| *byte = b'\n');
        let words =
            shlex::bytes::split(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes));
        let words = words.ok_or_else(|| wrong("has an open quote"))?;
        expanded.extend(expand(words.into_iter().map(OsString::from_vec).collect(), depth + 1)?);
    }
    Ok(expanded)
}

/// Who `flag` is for, and whether the next argument is its value.
fn audience(flag: &str) -> (Audience, bool) {
    let fits = |pattern: &str| match pattern.strip_suffix(['*', '+']) {
        Some(start) => flag.starts_with(start).then(|| pattern.ends_with('+') && flag == start),
        None => (flag == pattern).then_some(flag == "-e"),
    };
    let found =
        FLAGS.iter().find_map(|&(who, patterns)| Some((who, patterns.split(' ').find_map(fits)?)));
    found.unwrap_or((Audience::Clang, false))
}

/// Whether `flag` turns debug information on, and does not just say what form it should have.
fn asks_for_debugging(flag: &str) -> bool {
    let kind = flag.trim_end_matches(|c: char| c.is_ascii_digit() || c == '-');
    matches!(
        kind,
        "-g" | "-ggdb" | "-glldb" | "-gdwarf" | "-gfull" | "-gmlt" | "-gline-tables-only"
    )
}

/// The language that `-x` or an extension names, unless it is a matter for the linker.
fn language(name: &str, what: &Path) -> Result<Option<Language>, Error> {
    Ok(Some(match name {
        "c" | "i" | "cpp-output" => Language::C,
        "ll" | "bc" | "sir" | "toy" => Language::Ir,
        "s" | "assembler" => Language::Assembly("assembler"),
        "S" | "sx" | "assembler-with-cpp" => Language::Assembly("assembler-with-cpp"),
        "C" | "cc" | "cpp" | "cxx" | "c++" | "m" | "mm" | "objective-c" | "c-header" | "h" => {
            return Err(Error::Input(format!(
                "{}: only C and assembly can be compiled, not other languages or precompiled headers",
                what.display()
            )));
        }
        _ => return Ok(None),
    }))
}

impl Flags {
    pub(super) fn parse(args: Vec<OsString>) -> Result<Self, Error> {
        let mut flags = Self { sinopia: vec!["-O0".into()], ..Self::default() };
        let (mut args, mut stated, mut foreign) =
            (expand(args, 0)?.into_iter(), None::<String>, None);
        while let Some(arg) = args.next() {
            let text = arg.to_string_lossy().into_owned();
            let mut next =
                || args.next().ok_or_else(|| Error::Usage(format!("`{text}` needs a value")));
            let mut value = |start: usize| match &arg.as_bytes()[start..] {
                [] => next(),
                rest => Ok(OsString::from_vec(rest.into())),
            };
            match text.as_str() {
                _ if text == "-" || !text.starts_with('-') => {
                    let path = PathBuf::from(&arg);
                    flags.query.extend([
                        "-x".into(),
                        stated.as_deref().unwrap_or("none").into(),
                        arg.clone(),
                    ]);
                    let extension = path.extension().unwrap_or_default().to_string_lossy();
                    match language(stated.as_deref().unwrap_or(&extension), &path) {
                        Ok(Some(language)) => flags.items.push(Item::Source(path, language)),
                        Ok(None) => flags.items.push(Item::Argument(arg)),
                        Err(error) => foreign = Some(error),
                    }
                }
                "-c" => flags.stop_at(Goal::Object),
                "-S" => flags.stop_at(Goal::Assembly),
                "-E" | "-M" | "-MM" | "-fsyntax-only" | "--version" | "--help" | "-dumpversion"
                | "-dumpmachine" => {
                    flags.stop_at(Goal::Clang);
                    flags.query.push(arg);
                }
                _ if text.trim_start_matches('-').starts_with("print-")
                    && text != "--print-changed" =>
                {
                    flags.stop_at(Goal::Driver);
                    flags.query.push(arg);
                }
                _ if text.starts_with("-o") => flags.output = Some(value(2)?.into()),
                _ if text.starts_with("-x") => {
                    stated = Some(value(2)?.to_string_lossy().into()).filter(|name| name != "none")
                }
                "-target" | "--target" => flags.sinopia.extend(["--target".into(), next()?]),
                _ if text.starts_with("--target=") => flags.sinopia.push(arg),
                "-O" | "-Og" => flags.sinopia.push("-O1".into()),
                "-Oz" => flags.sinopia.push("-Os".into()),
                "-O0" | "-O1" | "-O2" | "-Os" => flags.sinopia.push(arg),
                _ if text.starts_with("-O") => flags.sinopia.push("-O3".into()),
                "-g0" | "-ggdb0" => flags.sinopia.retain(|flag| flag != "-g"),
                _ if asks_for_debugging(&text) => flags.sinopia.push("-g".into()),
                "-fno-omit-frame-pointer" => flags.sinopia.push("--frame-pointers".into()),
                "-fomit-frame-pointer" => flags.sinopia.retain(|flag| flag != "--frame-pointers"),
                // Clang is not told, lest its macros invite intrinsics that cannot be compiled.
                "-march=native" | "-march=x86-64" | "-march=x86-64-v2" | "-march=x86-64-v3"
                | "-march=znver3" => {
                    flags.sinopia.push(text.replace("-march", "--cpu").into());
                }
                _ => {
                    let (audience, has_value) = audience(&text);
                    let value = has_value.then(next).transpose()?;
                    flags.route(audience, [arg].into_iter().chain(value).collect());
                }
            }
        }
        foreign.filter(|_| flags.goal < Goal::Clang).map_or(Ok(flags), Err)
    }

    fn stop_at(&mut self, goal: Goal) {
        self.goal = self.goal.max(goal);
    }

    fn route(&mut self, audience: Audience, words: Vec<OsString>) {
        use Audience::*;
        if matches!(audience, Preprocessor | Clang | Everyone) {
            self.clang.extend_from_slice(&words);
        }
        if matches!(audience, Preprocessor | Assembler | Everyone) {
            self.assembler.extend_from_slice(&words);
        }
        match audience {
            Linker | Everyone => self.items.extend(words.into_iter().map(Item::Argument)),
            Sinopia => self.sinopia.extend(words),
            Refused => _ = self.refused.get_or_insert_with(|| words[0].to_string_lossy().into()),
            _ => {}
        }
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = (&PathBuf, Language)> {
        self.items.iter().filter_map(|item| match item {
            Item::Source(path, language) => Some((path, *language)),
            Item::Argument(_) => None,
        })
    }

    /// What clang must also be told to list the dependencies of `output`, which it does not write.
    pub(super) fn dependency_flags(&self, output: &Path) -> Vec<OsString> {
        let has = |starts: &[&str]| {
            self.clang.iter().any(|flag| {
                starts.iter().any(|start| flag.as_bytes().starts_with(start.as_bytes()))
            })
        };
        let mut flags = Vec::new();
        if has(&["-MD", "-MMD"]) && !has(&["-MF"]) {
            flags.extend(["-MF".into(), output.with_extension("d").into()]);
        }
        if has(&["-MD", "-MMD", "-Wp,-MD", "-Wp,-MMD"]) && !has(&["-MT", "-MQ"]) {
            flags.extend(["-MQ".into(), output.into()]);
        }
        flags
    }
}
