// Computed goto, overflow checks, bit-fields, and assembly that is only a barrier.
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

static int interpret(const char *code) {
    static const void *const steps[] = {&&add, &&twice, &&stop};
    int value = 1;
    goto *steps[*code++ - '0'];
add: value += 3; goto *steps[*code++ - '0'];
twice: value *= 2; goto *steps[*code++ - '0'];
stop: return value;
}

static void trapped(int signal) {
    puts("trapped");
    exit(0);
}

int main(void) {
    static volatile long edges[] = {0, -1, 3, INT_MAX, LONG_MIN, LONG_MAX};
    for (int i = 0; i < 6; i++)
        for (int j = 0; j < 6; j++) {
            long a = edges[i], b = edges[j], wide;
            unsigned narrow;
            int flags = __builtin_add_overflow(a, b, &wide) | __builtin_mul_overflow(a, b, &narrow) << 1;
            struct __attribute__((packed)) { long low : 37; unsigned high : 19; } bits = {a, b};
            __asm__("" : "+r"(wide) : : "memory");
            printf("%d %ld %u %ld %d\n", flags, wide, narrow, (long)bits.low, bits.high + __builtin_popcountl(a));
        }
    printf("%d\n", interpret("0110102"));
    signal(SIGILL, trapped);
    signal(SIGTRAP, trapped);
    __builtin_trap();
}
