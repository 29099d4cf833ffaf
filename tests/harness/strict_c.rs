//! C that cannot be checked against clang's build: LLVM gets it wrong too, or it needs flags or an address.

use std::process::Command;

use libtest_mimic::Trial;

use crate::support::{Verdict, folder_with, same, sinopia, succeed};

/// Each store gives allocated memory a new type, so stores of two types must stay in order.
const RETYPED: &str = r#"#include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    #define APART __attribute__((noinline)) void
    APART promoted(int *p, float *q, int n) { for (int i = 0; i < n; i++) { *p = i; q[~i & 1] = 2; } }
    APART restored(int *p, float *q) { int old = *p; *q = 2; *p = old; }
    APART packed(int *p, float *q) { p[0] = 1; *q = 2; p[1] = 2; p[2] = 3; p[3] = 4; }
    APART widened(int *p, float *q, int n) { for (int i = 0; i < n; i++) { p[i] = i; q[i] = 2; } }
    APART filled(int *p, float *q, int n) { for (int i = 0; i < n; i++) { q[i] = 2; p[i] = 0; } }
    struct A { int x; }; struct B { int y; };
    APART relabelled(void *p, struct B *q) {
        q->y = 1; ((struct A *)p)->x = 2; ((struct B *)p)->y = 2; printf("%d ", q->y);
    }
    APART converted(long *p, long long *q, long long *r) {
        *r = 1; *p = 3; *q = *(long *)q; printf("%lld", *r);
    }
    APART show(int *p) { int bits; memcpy(&bits, p, 4); printf("%x ", bits); }
    int main(void) {
        int *volatile m = calloc(100, 4);
        promoted(m, (float *)m, 10); show(m);
        *m = 7; restored(m, (float *)m); show(m);
        packed(m, (float *)m); show(m);
        widened(m, (float *)m + 1, 64); show(m + 1);
        filled(m, (float *)m, 64); show(m + 1);
        relabelled(m, (void *)m);
        converted((void *)m, (void *)m, (void *)m);
    }"#;

/// Only a function's own variables may be stale after a `longjmp`.
const JUMPED: &str = r#"#include <setjmp.h>
    #include <stdio.h>
    #include <stdlib.h>
    static jmp_buf back;
    __attribute__((noinline)) void fail(void) { longjmp(back, 1); }
    int allocated(void) { int *p = malloc(4); *p = 1; if (setjmp(back)) return *p; *p = 2; fail(); return 0; }
    int restricted(int *restrict p) { *p = 1; if (setjmp(back)) return *p; *p = 3; fail(); return 0; }
    int main(void) { int x; printf("%d %d", allocated(), restricted(&x)); return 0; }"#;

/// The loop must not become a call of the `memset` that calls it.
const OWN_MEMSET: &str = r#"int printf(const char *, ...);
    __attribute__((noinline)) void fill(char *p, char c, unsigned long n) { while (n--) *p++ = c; }
    void *memset(void *p, int c, unsigned long n) { fill(p, c, n); return p; }
    char bytes[100];
    int main(int n, char **_) { memset(bytes, 7, 50 + n); printf("%d", bytes[50]); return 0; }"#;

/// Nor may one that is marked so, wherever it is inlined.
const INLINED_LOOP: &str = r#"int printf(const char *, ...);
    __attribute__((no_builtin)) static void fill(char *p, char c, unsigned long n) { while (n--) *p++ = c; }
    __attribute__((noinline)) void set(char *p, char c, unsigned long n) { fill(p, c, n); }
    void *memset(void *p, int c, unsigned long n) { set(p, c, n); return p; }
    char bytes[100];
    int main(int n, char **_) { set(bytes, 3, 50 + n); printf("%d", bytes[50]); }"#;

/// The address becomes a constant of the callee, which still writes there.
const FIXED_ADDRESS: &str = r#"#include <stdio.h>
    #include <sys/mman.h>
    #define CELL ((int *)0x20000000)
    __attribute__((noinline)) static void bump(int *p) { ++*p; }
    int main(void) {
        mmap(CELL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
        *CELL = 1; bump(CELL); printf("%d", *CELL);
    }"#;

/// The call in the weak function goes to the strong one.
const WEAK: &str = r#"int printf(const char *, ...);
    __attribute__((weak)) int f(int n) { return n ? f(n - 1) : 1; }
    int own(int) __attribute__((alias("f")));
    int main(void) { printf("%d", own(3)); }"#;

pub(crate) fn trials() -> Vec<Trial> {
    let cases: [(_, _, &[_], _); 7] = [
        ("retyped", RETYPED, &[], "40000000 7 40000000 1 0 2 3"),
        ("jumped", JUMPED, &[], "2 3"),
        ("jumped_freestanding", JUMPED, &["-ffreestanding"], "2 3"),
        ("fixed_address", FIXED_ADDRESS, &[], "2"),
        ("inlined_loop", INLINED_LOOP, &[], "3"),
        ("own_memset", OWN_MEMSET, &["-ffreestanding"], "7"),
        ("weak", WEAK, &["strong.c"], "99"),
    ];
    let trial = |(name, text, more, expected)| {
        Trial::test(format!("strict_c::{name}"), move || prints(text, more, expected))
    };
    cases.map(trial).into_iter().chain([Trial::test("strict_c::wipe", wipe)]).collect()
}

fn prints(text: &str, more: &[&str], expected: &str) -> Verdict {
    let folder = folder_with(&[("main.c", text), ("strong.c", "int f(int n) { return 99; }")])?;
    for level in ["-O2", "-O3", "-Os"] {
        succeed(sinopia(folder.path(), &["cc", level, "main.c"]).args(more))?;
        same(level, expected, &succeed(&mut Command::new(folder.path().join("a.out")))?)?;
    }
    Ok(())
}

/// Empty assembly that is given a secret's address keeps the stores that erase it.
fn wipe() -> Verdict {
    let text = r#"int f(const char *secret, int n) {
        char key[64];
        __builtin_memcpy(key, secret, 64);
        int byte = key[n & 63];
        __builtin_memset(key, 0, 64);
        __asm__ volatile("" : : "r"(key) : "memory");
        return byte;
    }"#;
    let folder = folder_with(&[("wipe.c", text)])?;
    let ir = succeed(&mut sinopia(folder.path(), &["build", "--emit", "ir", "wipe.c"]))?;
    assert!(ir.contains("memset"), "{ir}");
    Ok(())
}
