//! The library as a language author uses it: the builder against GCC, its errors, and the loader.

#![expect(unsafe_code, reason = "it calls generated code")]

use std::fs;
use std::process::Command;

use libtest_mimic::Trial;
use sinopia::build::{FunctionBuilder, Misuse, ModuleBuilder, Op, Signature, Ty, Value};
use sinopia::ir::{Attrs, Module, Opcode};
use sinopia::{Compiler, Level, Options, Source, parse_target};

use crate::support::{TARGETS, Target, Verdict, folder_with, same, succeed};

pub(crate) fn trials() -> Vec<Trial> {
    let with_c = |target: Target| {
        Trial::test(format!("library::{}::with_c", target.name), move || with_c(target))
    };
    let others = [
        Trial::test("library::operators_agree_with_rust", operators_agree_with_rust),
        Trial::test("library::misuse_is_named", misuse_is_named),
        Trial::test("library::constant_shifts_wrap", constant_shifts_wrap),
        Trial::test(
            "library::a_used_compiler_gives_the_same_bytes",
            a_used_compiler_gives_the_same_bytes,
        ),
        Trial::test("library::the_loader_keeps_its_promises", the_loader_keeps_its_promises),
    ];
    TARGETS.into_iter().map(with_c).chain(others).collect()
}

fn params<const N: usize>(code: &mut FunctionBuilder) -> [Value; N] {
    std::array::from_fn(|index| {
        let param = code.param(index);
        code.get(param)
    })
}

/// Adds up `term` for each index below `count`.
fn sum(
    code: &mut FunctionBuilder,
    count: Value,
    ty: Ty,
    mut term: impl FnMut(&mut FunctionBuilder, Value) -> Value,
) -> Value {
    let (first, one, zero) = (code.zeroed(count.ty()), code.int(count.ty(), 1), code.zeroed(ty));
    let (counter, total) = (code.variable("i", first), code.variable("total", zero));
    let [head, body, after] = [(); 3].map(|()| code.new_block());
    code.jump(head);
    code.switch_to(head);
    let (index, so_far) = (code.get(counter), code.get(total));
    let more = code.binary(Op::Lt, index, count);
    code.branch(more, body, after);
    code.switch_to(body);
    let term = term(code, index);
    let (next, grown) = (code.binary(Op::Add, index, one), code.binary(Op::Add, so_far, term));
    code.set(counter, next);
    code.set(total, grown);
    code.jump(head);
    code.switch_to(after);
    so_far
}

/// What `library.c` declares.
fn counterpart(mut module: ModuleBuilder) -> Result<Module, Misuse> {
    let small = module.structure("Small", &[("x", Ty::F32), ("tag", Ty::I8)]);
    let pair = module.structure("Pair", &[("a", Ty::F64), ("b", Ty::I64)]);
    let items = module.array(Ty::I64, 3);
    let big = module.structure("Big", &[("items", items), ("small", small)]);
    let adjust = module.function("adjust", Signature::new(&[small], small));
    let printf = module.function("printf", Signature::new(&[Ty::PTR], Ty::I32).variadic());

    let rotate = module.function("rotate", Signature::new(&[big, pair], big));
    let mut code = module.define(rotate, &["big", "pair"]);
    let [given, more] = params(&mut code);
    let (old, inner) = (code.field(given, 0), code.field(given, 1));
    let members = [code.field(old, 1), code.field(old, 2), code.field(more, 1)];
    let members = [code.aggregate(items, &members), code.call(adjust, &[inner])];
    let result = code.aggregate(big, &members);
    code.ret(result);
    code.finish()?;

    let split = module.function("split", Signature::new(&[small], pair));
    let mut code = module.define(split, &["small"]);
    let [given] = params(&mut code);
    let args = [code.string("promoted %g %d\n"), code.field(given, 0), code.field(given, 1)];
    code.call(printf, &args);
    let members = [code.convert(args[1], Ty::F64), code.convert(args[2], Ty::I64)];
    let result = code.aggregate(pair, &members);
    code.ret(result);
    code.finish()?;

    let total = module.function("total", Signature::new(&[Ty::I32], Ty::F64).variadic());
    let mut code = module.define(total, &["count"]);
    let ([count], list) = (params(&mut code), code.va_start());
    let result = sum(&mut code, count, Ty::F64, |code, _| {
        let (whole, part) = (code.va_arg(list, Ty::I32), code.va_arg(list, Ty::F64));
        let whole = code.convert(whole, Ty::F64);
        code.binary(Op::Add, whole, part)
    });
    code.ret(result);
    code.finish()?;

    let triangle = module.function("triangle", Signature::new(&[Ty::I64], Ty::I64));
    let mut code = module.define(triangle, &["count"]);
    let [count] = params(&mut code);
    let room = code.allocate(Ty::I64, count);
    sum(&mut code, count, Ty::I64, |code, index| {
        let address = code.element_address(Ty::I64, room, index);
        code.store(address, index);
        index
    });
    let result = sum(&mut code, count, Ty::I64, |code, index| {
        let address = code.element_address(Ty::I64, room, index);
        code.load(Ty::I64, address)
    });
    code.ret(result);
    code.finish()?;

    let measure = module.function("measure", Signature::new(&[], Ty::VOID));
    module.add_attributes(measure, Attrs::COLD);
    let (sizes, size) = (module.import_global("sizes"), module.size_of(big));
    let mut code = module.define(measure, &[]);
    let (start, size) = (code.symbol_address(sizes), code.int(Ty::I64, size as i64));
    let second = code.field_address(pair, start, 1);
    code.store(second, size);
    code.ret(None);
    code.finish()?;

    let ty = module.array(Ty::PTR, 2);
    let (entry, name) = (module.global("entry", ty), module.string("a triangle"));
    module.write_address(entry, 8, triangle, 0);
    module.write_address(entry, 0, name, 2);
    module.make_constant(entry);
    module.make_private(triangle);
    module.finish()
}

fn with_c(target: Target) -> Verdict {
    let folder = folder_with(&[("main.c", include_str!("library.c"))])?;
    for level in [Level::O0, Level::O2] {
        let module = counterpart(ModuleBuilder::new(&parse_target(target.name)?)?)?;
        let options = Options { level, verify: true, debug: true, ..Options::default() };
        fs::write(folder.path().join("built.o"), Compiler::new(options)?.object(module)?)?;
        succeed(Command::new(target.gcc).current_dir(&folder).args(["main.c", "built.o"]))?;
        let output = succeed(&mut target.executable(&folder.path().join("a.out")))?;
        let expected = "2 3 9 3 -5\npromoted 3 -5\n3 -5\n59.75\ntriangle 4950\n32\n";
        same("the output", expected, &output)?;
    }
    Ok(())
}

fn operators_agree_with_rust() -> Verdict {
    type Case = (Op, Ty, fn(i64, i64) -> i64);
    let cases: [Case; 9] = [
        (Op::Div, Ty::I32, |a, b| (a as i32 / b as i32).into()),
        (Op::Div, Ty::U16, |a, b| (a as u16 / b as u16).into()),
        (Op::Div, Ty::F64, |a, b| (a as f64 / b as f64) as i64),
        (Op::Rem, Ty::I8, |a, b| (a as i8 % b as i8).into()),
        (Op::Shr, Ty::I16, |a, b| (a as i16).wrapping_shr(b as u32).into()),
        (Op::Shr, Ty::U32, |a, b| (a as u32).wrapping_shr(b as u32).into()),
        (Op::Lt, Ty::PTR, |a, b| ((a as u64) < b as u64).into()),
        (Op::Ge, Ty::F32, |a, b| (a as f32 >= b as f32).into()),
        (Op::Xor, Ty::BOOL, |a, b| ((a != 0) ^ (b != 0)).into()),
    ];
    for (op, ty, expected) in cases {
        let mut module = ModuleBuilder::host()?;
        let function = module.function("f", Signature::new(&[Ty::I64; 2], Ty::I64));
        let mut code = module.define(function, &["a", "b"]);
        let [a, b] = params(&mut code).map(|value| code.convert(value, ty));
        let result = code.binary(op, a, b);
        let result = code.convert(result, Ty::I64);
        code.ret(result);
        code.finish()?;
        let image = Compiler::new(Options::default())?.jit(module.finish()?, &[])?;
        // SAFETY: that is its signature.
        let compiled = unsafe { image.function::<extern "C" fn(i64, i64) -> i64>("f")? };
        for (a, b) in [(-1000, 7), (1000, -7), (0, 35), (256, 3)] {
            assert_eq!(compiled(a, b), expected(a, b), "{op:?} of {a} and {b} as {ty:?}");
        }
    }
    Ok(())
}

fn constant_shifts_wrap() -> Verdict {
    for count in [3, 35, -1] {
        let mut module = ModuleBuilder::host()?;
        let function = module.function("f", Signature::new(&[Ty::I32], Ty::I32));
        let mut code = module.define(function, &["a"]);
        let ([a], distance) = (params(&mut code), code.int(Ty::I32, count));
        let result = code.binary(Op::Shl, a, distance);
        code.ret(result);
        code.finish()?;
        let image = Compiler::new(Options::default())?.jit(module.finish()?, &[])?;
        // SAFETY: that is its signature.
        let compiled = unsafe { image.function::<extern "C" fn(i32) -> i32>("f")? };
        assert_eq!(compiled(5), 5i32.wrapping_shl(count as u32), "by {count}");
    }
    Ok(())
}

fn a_used_compiler_gives_the_same_bytes() -> Verdict {
    let mut used = Compiler::new(Options::default())?;
    let primes = Source::new("primes.toy", include_str!("../../examples/primes.toy"))?;
    for target in [TARGETS[0], TARGETS[0], TARGETS[1], TARGETS[1]] {
        let built = counterpart(ModuleBuilder::new(&parse_target(target.name)?)?)?;
        let options = Options { target: Some(built.triple.clone()), ..Options::default() };
        for module in [Compiler::new(options)?.read(&primes)?, built] {
            let fresh = Compiler::new(Options::default())?.object(module.clone())?;
            assert!(used.object(module)? == fresh, "for {}", target.name);
        }
    }
    Ok(())
}

fn misuse_is_named() -> Verdict {
    type Case = (&'static str, fn(&mut FunctionBuilder, Value));
    let cases: [Case; 13] = [
        ("`branch` in `f`, for line 7: expected bool, found i32", |code, x| {
            let block = code.new_block();
            code.branch(x, block, block);
        }),
        ("`load` in `f`, for line 7: expected ptr, found i32", |code, x| _ = code.load(Ty::I8, x)),
        ("`ret` in `f`, for line 7: expected a value, found void", |code, _| code.ret(None)),
        ("`field` in `f`, for line 7: i32 has no member 0", |code, x| _ = code.field(x, 0)),
        ("there is no parameter 1", |code, _| _ = code.param(1)),
        ("block 0 has no jump", |_, _| {}),
        ("`function`: `f` is declared twice", |code, _| {
            _ = code.module().function("f", Signature::new(&[], Ty::VOID))
        }),
        ("`not` in `f`, for line 7: the current block has ended", |code, x| {
            code.ret(x);
            code.not(x);
        }),
        ("`sqrt` does not take or give these types", |code, x| {
            let root = code.operation(Opcode::Sqrt, Ty::I32, &[x]);
            code.ret(root);
        }),
        ("does not dominate its use, in @f: return", |code, x| {
            let ([side, after], test) =
                ([(); 2].map(|()| code.new_block()), code.convert(x, Ty::BOOL));
            code.branch(test, side, after);
            code.switch_to(side);
            let late = code.not(x);
            code.jump(after);
            code.switch_to(after);
            code.ret(late);
        }),
        ("`finish` in `f`, for line 8: ", |code, x| {
            let ([side, after], test) =
                ([(); 2].map(|()| code.new_block()), code.convert(x, Ty::BOOL));
            let ty = code.module().array(Ty::I32, 1);
            code.branch(test, side, after);
            code.switch_to(side);
            let late = code.aggregate(ty, &[x]);
            code.jump(after);
            code.switch_to(after);
            code.set_position(8, 1);
            let first = code.field(late, 0);
            code.set_position(9, 1);
            code.ret(first);
        }),
        ("`zeroed` in `f`, for line 7: the type is from another builder", |code, _| {
            code.zeroed(ModuleBuilder::host().expect("it is supported").array(Ty::I8, 2));
        }),
        ("`g` has no 8 bytes to set at offset 1", |code, _| {
            let global = code.module().global("g", Ty::PTR);
            code.module().write_address(global, 1, global, 0);
        }),
    ];
    for (message, misuse) in cases {
        let mut module = ModuleBuilder::host()?;
        let function = module.function("f", Signature::new(&[Ty::I32], Ty::I32));
        let mut code = module.define(function, &["x"]);
        code.set_position(7, 1);
        let [x] = params(&mut code);
        misuse(&mut code, x);
        let error = code.finish().expect_err(message).to_string();
        assert!(error.contains(message) && error.contains("library.rs"), "{error}");
        assert!(module.finish().is_err());
    }
    Ok(())
}

fn the_loader_keeps_its_promises() -> Verdict {
    extern "C-unwind" fn throw() {
        std::panic::resume_unwind(Box::new(()));
    }
    let text = "extern fn throw(); pub var room: [u8; 7_000_000]; pub fn pass_through() { throw(); room[0] = 1; }";
    let mut compiler = Compiler::new(Options::default())?;
    let module = compiler.read(&Source::new("a.toy", text)?)?;
    let missing = compiler.jit(module.clone(), &[]).expect_err("`throw` is nowhere");
    assert!(missing.to_string().contains("`throw` is not defined"), "{missing}");

    let image = compiler.jit(module, &[("throw", throw as *const ())])?;
    // SAFETY: that is its signature.
    let function = unsafe { image.function::<extern "C-unwind" fn()>("pass_through")? };
    assert!(std::panic::catch_unwind(|| function()).is_err());

    let access = |address: usize| {
        fs::read_to_string("/proc/self/maps").ok()?.lines().find_map(|line| {
            let mut bounds =
                line.split(['-', ' ']).map(|bound| usize::from_str_radix(bound, 16).ok());
            (bounds.next()??..bounds.next()??)
                .contains(&address)
                .then(|| line.split(' ').nth(1).map(String::from))?
        })
    };
    let (code, data) = (function as usize, image.address("room").ok_or("no data")? as usize);
    assert_eq!([access(code), access(data)], [Some("r-xp".into()), Some("rw-p".into())]);

    image.write_perf_map()?;
    let path = format!("/tmp/perf-{}.map", std::process::id());
    let map = fs::read_to_string(&path)?;
    fs::remove_file(path)?;
    assert!(
        map.lines()
            .any(|line| line.starts_with(&format!("{code:x} ")) && line.ends_with(" pass_through"))
    );

    drop(image);
    assert_ne!(access(code).as_deref(), Some("r-xp"));
    Ok(())
}
