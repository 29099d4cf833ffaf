/* What each target and route must do in its own way. The output is compared with gcc's. */
#include <execinfo.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define APART __attribute__((noinline))

static volatile int one = 1;
static int (*volatile format)(const char *, ...) = printf;
extern int absent(void) __attribute__((weak));

APART static int depth(void) {
    void *frames[64];
    return backtrace(frames, 64);
}

/* Unwinds through frames that are large, over-aligned, dynamic and variadic. */
APART static int large(int n) {
    volatile char bytes[70000];
    bytes[n] = 1, bytes[2048] = 2, bytes[69999] = 3;
    return depth() * bytes[n] + bytes[2048] + bytes[69999];
}

APART static int aligned(int n) {
    volatile char bytes[8] __attribute__((aligned(256)));
    char *volatile address = (char *)bytes;
    return large(n) + (uintptr_t)address % 256;
}

APART static int dynamic(int n, long a, long b, long c, long d, long e, long f, long g, long h) {
    volatile char fixed[3000] __attribute__((aligned(64)));
    int sum = fixed[2999] = 0;
    for (int i = 1; i < 4; i++) {
        volatile char bytes[3000 * n * i];
        bytes[2999] = i;
        sum += printf("%ld %ld %ld %ld %ld %ld %ld %ld %d\n", a, b, c, d, e, f, g, h, aligned(n));
        sum += bytes[2999] + fixed[2999];
    }
    return sum;
}

APART static void variadic(double first, int count, ...) {
    va_list rest;
    va_start(rest, count);
    while (count--) {
        int integer = va_arg(rest, int);
        double real = va_arg(rest, double);
        printf("%d %g %Lg ", integer, first + real, va_arg(rest, long double));
    }
    va_end(rest);
    printf("%d\n", dynamic(one, 1, 2, 3, 4, 5, 6, 7, 8));
}

static _Thread_local long own = 5;
static struct { uint8_t bytes[4]; uint16_t halves[2]; int32_t word; int64_t whole; } shared;

static void *count(void *unused) {
    for (int i = 0; i < 5000; i++) {
        own++;
        __sync_fetch_and_add(&shared.bytes[1 + i % 3], 1);
        __sync_fetch_and_sub(&shared.halves[1], 1);
        __sync_fetch_and_add(&shared.whole, 1L << 32);
        int32_t seen;
        do seen = __atomic_load_n(&shared.word, __ATOMIC_ACQUIRE);
        while (!__sync_bool_compare_and_swap(&shared.word, seen, seen - 3));
    }
    return (void *)own;
}

static void threads(void) {
    pthread_t other;
    void *result;
    pthread_create(&other, 0, count, 0);
    own = 7;
    count(0);
    pthread_join(other, &result);
    __sync_synchronize();
    int failed = __sync_val_compare_and_swap(&shared.bytes[3], 0, 9);
    int swapped = __atomic_exchange_n(&shared.halves[0], 0x8001, __ATOMIC_SEQ_CST);
    int replaced = __sync_val_compare_and_swap(&shared.halves[0], 0x8001, 0xfffe);
    printf("%ld %ld %d %d %d %d %ld", own, (long)result, failed, swapped, replaced, shared.word, shared.whole);
    for (int i = 0; i < 4; i++) printf(" %d %d", shared.bytes[i], shared.halves[i / 2]);
    puts("");
}

static jmp_buf place;

APART static void leave(int n) { longjmp(place, n); }

struct __attribute__((packed)) odd { char first; int32_t word; double real; int64_t whole; };

APART static void misaligned(struct odd *odd) { odd->word--, odd->real *= 2, odd->whole += 0x7ffffabc; }

APART static int pick(int n) {
    switch (n) {
    case 0: return one + 3;
    case 1: return depth() > 0;
    case 2: return one << 9;
    case 3: return one - 8;
    case 5: return one * 77;
    }
    return n;
}

int main(void) {
    variadic(0.5, 4, 1, 2.0, 3.0L, 4, 5.0, 6.0L, 7, 8.0, 9.0L, 10, 11.0, 12.0L);
    format("%g %d %g %d %d %d %d %d %g\n", 1.5, 2, 3.5, 4, 5, 6, 7, 8, 9.5);
    format("%g\n", 2.5);
    threads();
    int kept = one + 40, returned = setjmp(place);
    if (!returned) leave(kept + 1);
    struct odd odd = { 1, -2, 3.25, 4 };
    misaligned(&odd);
    printf("%d %d %d %d %g %ld\n", kept, returned, !absent, odd.word, odd.real, odd.whole);
    for (int n = 0; n < 7; n++) printf("%d ", pick(n * one));
    puts("");
}
