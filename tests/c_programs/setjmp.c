// Values that only the second return needs survive a first path that wants every spill slot.
#include <setjmp.h>
#include <stdio.h>

static jmp_buf back;
static volatile long source = 3;

__attribute__((noinline)) static long next(void) { return source = source * 7 % 1009; }
__attribute__((noinline)) static void fill(long *words) { for (int i = 0; i < 8; i++) words[i] = next(); }
__attribute__((noinline)) static void leave(long sum) { printf("%ld\n", sum); longjmp(back, 1); }

#define TWELVE(F) F(a) F(b) F(c) F(d) F(e) F(f) F(g) F(h) F(i) F(j) F(k) F(l)
#define DEFINE(name) long name = next();
#define ADD(name) * 3 + name

static long survive(void) {
    TWELVE(DEFINE)
    if (setjmp(back)) return 1 TWELVE(ADD);
    long walker = l;
    for (int step = 0; step < 5; step++) {
        TWELVE(DEFINE)
        long words[8];
        fill(words);
        walker += words[step] TWELVE(ADD);
    }
    leave(walker);
    return 0;
}

// The caller's variable is no local of the function that calls setjmp, so it keeps its change.
static void bump(int *count) {
    if (!setjmp(back)) {
        ++*count;
        leave(0);
    }
}

int main(void) {
    int count = 0;
    bump(&count);
    printf("%ld %d\n", survive(), count);
}
