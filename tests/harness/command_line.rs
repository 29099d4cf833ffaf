//! How the command behaves: statuses, outputs and awkward files.

use std::fs;
use std::process::{Command, Stdio};

use libtest_mimic::Trial;

use crate::support::{Outcome, Verdict, folder_with, same, sinopia, succeed};

const HELLO: (&str, &str) = ("hello.toy", "fn main() {\n    print(\"hello\");\n}\n");

pub(crate) fn trials() -> Vec<Trial> {
    crate::support::trials![
        "command_line":
        failure_keeps_the_old_output,
        wrong_calls_have_status_2,
        mistyped_names_get_suggestions,
        standard_input_has_any_language,
        colour_needs_a_terminal,
        completions_work_in_bash,
        objects_link_with_plain_cc,
        run_passes_arguments_and_status,
        a_constant_query_evaluates_nothing,
        a_program_in_memory_acts_as_a_linked_one,
        outputs_may_be_devices_and_links,
        failed_writes_are_ordinary_errors,
        line_endings_marks_and_tabs_change_nothing,
        threads_do_not_change_the_bytes,
        every_listed_pass_runs_alone,
        reports_go_to_standard_error,
        the_interpreter_stops_a_bad_program,
        the_c_library_finds_a_programs_own_malloc
    ]
}

fn failure_keeps_the_old_output() -> Verdict {
    let folder = folder_with(&[
        ("syntax.toy", "fn main( {"),
        ("unlinked.toy", "extern fn nowhere(); fn main() { nowhere(); }"),
        ("library.toy", "pub fn f() {}"),
        ("invalid.sir", "sinopia 1 fn @f() { %a = add i8 %a, 1 return }"),
        ("out", "precious"),
    ])?;
    fs::write(folder.path().join("binary.toy"), [0xff, 0xfe, 0])?;
    for input in
        ["syntax.toy", "unlinked.toy", "library.toy", "invalid.sir", "binary.toy", "absent.toy"]
    {
        let outcome = Outcome::of(&mut sinopia(folder.path(), &["build", input, "-o", "out"]))?;
        assert!(outcome.with_status(1)?.stderr.starts_with("error: "), "{input}");
        same("the old output", "precious", &fs::read_to_string(folder.path().join("out"))?)?;
    }
    assert_eq!(fs::read_dir(folder.path())?.count(), 6, "a temporary file was left");
    Ok(())
}

fn wrong_calls_have_status_2() -> Verdict {
    let folder = folder_with(&[HELLO])?;
    let calls =
        ["-O7", "-j0", "--passes nonsense", "--target mips", "--cpu nonsense", "--emit nonsense"];
    for call in calls.into_iter().chain(["-o hello.toy", "notes.txt", "--unknown"]) {
        let outcome =
            Outcome::of(sinopia(folder.path(), &["build", "hello.toy"]).args(call.split(' ')))?;
        assert_eq!(outcome.status, Some(2), "{call}: {}", outcome.stderr);
    }
    same("the input", HELLO.1, &fs::read_to_string(folder.path().join(HELLO.0))?)
}

fn mistyped_names_get_suggestions() -> Verdict {
    let folder = folder_with(&[HELLO])?;
    let cases = [
        ("--passes=sroa,gnv", "`gvn`"),
        ("--target=risvc64", "`riscv64`"),
        ("--target=x86_64-linux-gun", "`x86_64-linux-gnu`"),
        ("--cpu=znver4", "`znver3`"),
        ("--verfy", "'--verify'"),
        ("--emit=lvm", "'llvm'"),
    ];
    for (flag, offer) in cases {
        let outcome = Outcome::of(&mut sinopia(folder.path(), &["build", "hello.toy", flag]))?;
        let stderr = outcome.with_status(2)?.stderr;
        assert!(stderr.contains(offer), "{stderr}");
    }
    Ok(())
}

fn standard_input_has_any_language() -> Verdict {
    let texts = [
        "// A comment.\r\nvar x: i32; fn main() -> i32 { return 3; }",
        "\u{feff}sinopia 1 pub fn @main() -> i32 { return 3 }",
        "define i32 @main() {\nret i32 3\n}",
        "int main(void) {\nint fn;\nfn = 3;\nreturn fn; }",
    ];
    for text in texts {
        let folder = folder_with(&[("input", text)])?;
        let input = fs::File::open(folder.path().join("input"))?;
        Outcome::of(sinopia(folder.path(), &["run", "-"]).stdin(input))?.with_status(3)?;
    }
    Ok(())
}

fn colour_needs_a_terminal() -> Verdict {
    let folder = folder_with(&[("a.toy", "fn")])?;
    for args in [&["--help"][..], &["build", "a.toy"], &["build", "absent.toy"], &["biuld"]] {
        let mut piped = sinopia(folder.path(), args);
        let is_coloured = |command: &mut Command| {
            let outcome = Outcome::of(command.env_remove("CLICOLOR_FORCE").env("TERM", "xterm"));
            outcome.map(|outcome| (outcome.stdout + &outcome.stderr).contains('\x1b'))
        };
        let mut terminal = Command::new("script");
        terminal.current_dir(&folder).env("SINOPIA", piped.get_program()).env_remove("NO_COLOR");
        terminal.args(["-qc", &format!("\"$SINOPIA\" {}", args.join(" ")), "/dev/null"]);
        assert!(is_coloured(&mut terminal)? && !is_coloured(&mut piped)?, "{args:?}");
        assert!(!is_coloured(terminal.env("NO_COLOR", "1"))?, "{args:?}");
    }
    Ok(())
}

fn completions_work_in_bash() -> Verdict {
    let folder = folder_with(&[])?;
    let script = succeed(&mut sinopia(folder.path(), &["completions", "bash"]))?;
    let ask = "COMP_WORDS=(sinopia build --em) COMP_CWORD=2; _sinopia sinopia --em build; echo $COMPREPLY";
    fs::write(folder.path().join("try"), script + ask)?;
    same(
        "the completion",
        "--emit\n",
        &succeed(Command::new("bash").arg(folder.path().join("try")))?,
    )
}

fn objects_link_with_plain_cc() -> Verdict {
    let folder = folder_with(&[HELLO])?;
    succeed(&mut sinopia(
        folder.path(),
        &["build", "-c", "hello.toy", "--target", "x86_64-linux-gnu"],
    ))?;
    succeed(Command::new("cc").current_dir(&folder).args(["hello.o", "-o", "by_cc"]))?;
    succeed(
        Command::new("cc").current_dir(&folder).args(["-shared", "hello.o", "-o", "hello.so"]),
    )?;
    succeed(&mut sinopia(folder.path(), &["build", "hello.o", "-lm", "-L."]))?;
    ["by_cc", "a.out"].iter().try_for_each(|program| {
        same("the output", "hello\n", &succeed(&mut Command::new(folder.path().join(program)))?)
    })
}

fn run_passes_arguments_and_status() -> Verdict {
    let echo = "fn main(argc: i32, argv: **u8) -> i32 { for i in 1..argc { print(argv[i]); } return argc; }";
    let folder = folder_with(&[("echo.toy", echo)])?;
    for how in ["-O2", "--interpret"] {
        let outcome = Outcome::of(&mut sinopia(
            folder.path(),
            &["run", how, "echo.toy", "--", "-O2", "a b"],
        ))?;
        same("the output", "-O2\na b\n", &outcome.with_status(3)?.stdout)?;
    }
    Ok(())
}

fn a_constant_query_evaluates_nothing() -> Verdict {
    let source = "char *volatile nowhere; int main(void) { char *p = nowhere; return __builtin_constant_p(*p); }";
    let folder = folder_with(&[("asks.c", source)])?;
    ["-O0", "-O1", "-O2"].into_iter().try_for_each(|level| {
        succeed(&mut sinopia(folder.path(), &["run", level, "asks.c"])).map(drop)
    })
}

fn a_program_in_memory_acts_as_a_linked_one() -> Verdict {
    let exits = "int puts(const char *); void pthread_exit(void *);
        int main(void) { puts(\"done\"); pthread_exit(0); }";
    let warns = "extern fn warnx(text: *u8, ...); extern fn atexit(action: fn()) -> i32;
        fn leave() { warnx(\"late\"); } fn main() { atexit(leave); }";
    let misspelt = "extern fn zork(); fn main() { zork(); }";
    let folder = folder_with(&[("exits.c", exits), ("warns.toy", warns), ("bad.toy", misspelt)])?;
    same("the output", "done\n", &succeed(&mut sinopia(folder.path(), &["run", "exits.c"]))?)?;
    let without_linker =
        |name| Outcome::of(sinopia(folder.path(), &["run", "-lm", name]).env("PATH", ""));
    same(
        "the warning",
        "warns.toy: late\n",
        &without_linker("./warns.toy")?.with_status(0)?.stderr,
    )?;
    let error = without_linker("bad.toy")?.with_status(1)?.stderr;
    assert!(error.contains("`zork` is not defined"), "{error}");
    Ok(())
}

fn outputs_may_be_devices_and_links() -> Verdict {
    let folder = folder_with(&[HELLO, ("target", "old")])?;
    std::os::unix::fs::symlink("target", folder.path().join("link"))?;
    let emit = |to| {
        succeed(&mut sinopia(folder.path(), &["build", "--emit", "ir", "hello.toy", "-o", to]))
    };
    same("a pipe", &emit("-")?, &emit("/dev/stdout")?)?;
    same("the output", "", &(emit("/dev/null")? + &emit("link")?))?;
    same("the link's target", &emit("-")?, &fs::read_to_string(folder.path().join("target"))?)?;
    fs::remove_file(folder.path().join("target"))?;
    emit("link")?;
    same("a new target", &emit("-")?, &fs::read_to_string(folder.path().join("target"))?)
}

fn failed_writes_are_ordinary_errors() -> Verdict {
    let folder = folder_with(&[HELLO])?;
    let emit = |to| sinopia(folder.path(), &["build", "--emit", "ir", "hello.toy", "-o", to]);
    for to in ["/dev/full", "absent/out", "."] {
        assert!(
            Outcome::of(&mut emit(to))?.with_status(1)?.stderr.starts_with("error: cannot write")
        );
    }
    let stderr = Outcome::of(&mut emit("absent/out"))?.stderr;
    assert!(stderr.contains("absent/out: No such file or directory"), "{stderr}");
    for flag in ["--help", "--version"] {
        let full = fs::File::options().write(true).open("/dev/full")?;
        Outcome::of(sinopia(folder.path(), &[flag]).stdout(full))?.with_status(1)?;
    }
    // Other tests fork, and a child can hold the reading end for a moment, so write more than fits.
    fs::write(folder.path().join(HELLO.0), format!("pub var big: [u8; {0}] = [1; {0}];", 1 << 20))?;
    let mut child = emit("-").stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
    drop(child.stdout.take());
    assert_eq!(child.wait()?.code(), Some(1));
    Ok(())
}

fn line_endings_marks_and_tabs_change_nothing() -> Verdict {
    let toy =
        "fn main() {\n    var zero = 0; // none\n    print(\"a\");\n    print(1 / zero);\n}\n";
    let ir = "sinopia 1\npub fn @main() -> i32 { // four\n    return 4\n}\n";
    for (name, clean, status) in [("a.toy", toy, 101), ("a.sir", ir, 4)] {
        let run = |text: &str| {
            Outcome::of(&mut sinopia(folder_with(&[(name, text)])?.path(), &["run", name]))
        };
        let expected = run(clean)?.with_status(status)?;
        let (crlf, tabs) = (clean.replace('\n', "\r\n"), clean.replace("    ", "\t"));
        let cr = clean.replace('\n', "\r");
        for variant in [&crlf, &cr, &tabs, &format!("\u{feff}{crlf}"), clean.trim_end()] {
            assert_eq!(run(variant)?, expected, "{variant:?}");
        }
    }
    let report = |text| {
        Outcome::of(&mut sinopia(folder_with(&[("a.toy", text)])?.path(), &["run", "a.toy"]))
    };
    assert_eq!(
        report("fn f() { x(); }\nfn g() { y(); }\n")?,
        report("\u{feff}fn f() { x(); }\r\nfn g() { y(); }\r\n")?
    );
    Ok(())
}

fn threads_do_not_change_the_bytes() -> Verdict {
    let folder = folder_with(&[("big.toy", &sinopia_benches::generate(3, 3000))])?;
    let object = |threads| -> Result<_, libtest_mimic::Failed> {
        succeed(&mut sinopia(folder.path(), &["build", "-c", "big.toy", threads]))?;
        Ok(fs::read(folder.path().join("big.o"))?)
    };
    assert!(object("-j1")? == object("-j4")?, "the objects differ");
    Ok(())
}

fn every_listed_pass_runs_alone() -> Verdict {
    let folder = folder_with(&[HELLO])?;
    let listing = succeed(&mut sinopia(folder.path(), &["passes"]))?;
    let names: Vec<_> = listing.lines().filter_map(|line| line.split(' ').next()).collect();
    assert!(names.contains(&"gvn-hoist"));
    names.iter().try_for_each(|name| {
        let args = ["run", "--interpret", "--verify", "--passes", name, "hello.toy"];
        same("the output", "hello\n", &succeed(&mut sinopia(folder.path(), &args))?)
    })
}

fn reports_go_to_standard_error() -> Verdict {
    let folder = folder_with(&[("a.toy", "fn main() { var x = 1; x += 2; print(x); }")])?;
    for flag in ["--time-passes", "--stats", "--print-changed"] {
        let outcome =
            Outcome::of(&mut sinopia(folder.path(), &["run", flag, "a.toy"]))?.with_status(0)?;
        same("the output", "3\n", &outcome.stdout)?;
        assert!(outcome.stderr.contains("sroa"), "{flag}: {}", outcome.stderr);
    }
    Ok(())
}

fn the_interpreter_stops_a_bad_program() -> Verdict {
    let cases = [
        ("fn main() { while true {} }", "1000 steps"),
        ("fn main() { var a: [i8; 2]; let p = &a[0]; p[2] = 1; }", "undefined behaviour"),
    ];
    for (program, complaint) in cases {
        let folder = folder_with(&[("a.toy", program)])?;
        let args = ["run", "--interpret", "-O0", "--max-steps", "1000", "a.toy"];
        let stderr = Outcome::of(&mut sinopia(folder.path(), &args))?.with_status(1)?.stderr;
        assert!(stderr.contains(complaint), "{stderr}");
    }
    Ok(())
}

fn the_c_library_finds_a_programs_own_malloc() -> Verdict {
    let source = "
        var heap: [u64; 100_000];
        var used: u64;
        pub fn malloc(n: u64) -> *u8 { used += n / 16 * 2 + 2; return &heap[used - n / 16 * 2 - 2] as *u8; }
        pub fn free(p: *u8) {}
        extern fn strdup(s: *u8) -> *u8;
        fn main() { let copy = strdup(\"x\"); print(used, copy); }";
    let folder = folder_with(&[("a.toy", source)])?;
    same("the output", "2 x\n", &succeed(&mut sinopia(folder.path(), &["run", "a.toy"]))?)
}
