// Dynamic, aligned and large frames, and slots that share room.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPAQUE __attribute__((noinline))

OPAQUE long many(long a, long b, long c, long d, long e, long f, long g, long h, long i, char *p) {
    return a + b + c + d + e + f + g * h - i + *p;
}

OPAQUE static void fill(char *bytes, int value, long count) { memset(bytes, value, count); }
OPAQUE static int misalignment(void *place, int align) { return (uintptr_t)place % align; }

// Without the stack's being restored each time, this would take 800 MB.
OPAQUE static long arrays(int count) {
    long sum = 0;
    char fixed[24];
    fill(fixed, 2, sizeof fixed);
    for (int round = 0; round < 20000; round++) {
        char bytes[count + round % 7];
        fill(bytes, round % 100, 1);
        bytes[count - 1] = 5;
        sum += many(1, 2, 3, 4, 5, 6, 7, round, 9, bytes) + bytes[0] + bytes[count - 1] + fixed[round % 24];
    }
    return sum;
}

OPAQUE static long both(int count, int b, int c, int d, int e, int f, int g, int h, int on_stack) {
    _Alignas(128) char aligned[40];
    char *list[4];
    fill(aligned, 1, sizeof aligned);
    for (int index = 0; index < 4; index++) fill(list[index] = __builtin_alloca(count + index), index, count);
    _Alignas(64) char wide[count];
    fill(wide, 9, count);
    return many(list[0][0], list[1][count - 1], list[2][0], list[3][1], wide[0], on_stack, 1, 2, 3, aligned + 39)
        + 1000 * (misalignment(aligned, 128) + misalignment(wide, 64) + misalignment(list[1], 16));
}

OPAQUE static long large(int depth) {
    if (!depth) return 0;
    char bytes[300000];
    _Alignas(4096) char page[8];
    fill(bytes, depth, sizeof bytes);
    return large(depth - 1) + bytes[0] + bytes[sizeof bytes - 1] + misalignment(page, 4096);
}

OPAQUE static long scopes(int turns) {
    long sum = 0;
    char outer[64];
    fill(outer, 1, 64);
    while (turns--) {
        char across[32];
        fill(across, turns, 32);
        if (turns % 2) { char odd[64]; fill(odd, 3, 64); sum += odd[63]; }
        else { char even[200]; fill(even, 4, 200); sum += even[0]; }
        sum += across[0] * across[31] + outer[turns];
    }
    return sum;
}

OPAQUE static char *caller(void) { __asm__ volatile(""); return __builtin_return_address(0); }

OPAQUE static int is_deeper(char *outer) {
    char *first = caller(), *second = caller();
    return (char *)__builtin_frame_address(0) < outer && first != second && labs(first - (char *)is_deeper) < 4096;
}

int main(void) {
    printf("%d\n", is_deeper(__builtin_frame_address(0)));
    printf("%ld %ld %ld %ld\n", arrays(40000), both(33, 0, 0, 0, 0, 0, 0, 0, 17), large(5), scopes(9));
}
