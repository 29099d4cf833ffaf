// Vectors of each lane, across calls, through spills, and lane by lane.
#include <stdio.h>

#define OPAQUE __attribute__((noinline))
#define TEST(NAME, LANE, BYTES, MORE)                                                             \
    typedef LANE NAME __attribute__((vector_size(BYTES)));                                        \
    OPAQUE NAME last_##NAME(NAME a, NAME b, NAME c, NAME d, NAME e, NAME f, NAME g, NAME h,       \
                            int flag, NAME i, NAME j) {                                           \
        return flag ? a + i - h : b * j;                                                          \
    }                                                                                             \
    OPAQUE static void test_##NAME(int seed) {                                                    \
        enum { LANES = BYTES / sizeof(LANE) };                                                    \
        NAME a, b = (NAME){} + (LANE)seed;                                                        \
        for (int lane = 0; lane < LANES; lane++) a[lane] = lane * 5 + seed;                       \
        for (int round = 0; round < 3; round++) {                                                 \
            NAME c = last_##NAME(a, b, a, b, a, b, a, b, round % 2, a + b, a / (LANE)2);          \
            c[1] = a[0], c[0] = b[LANES - 1];                                                     \
            b = (NAME)(MORE);                                                                     \
            for (int lane = 0; lane < LANES; lane++) printf("%g %g ", (double)c[lane], (double)b[lane]); \
            puts("");                                                                             \
        }                                                                                         \
    }
#define BITS ((a << 3 ^ c >> 2) & ~b | (a < c) + (c >> (a & 3)))

TEST(bytes, unsigned char, 16, BITS)
TEST(halves, short, 16, BITS)
TEST(words, unsigned, 16, BITS)
TEST(longs, long, 16, BITS)
TEST(floats, float, 16, c / a - 0.25f)
TEST(doubles, double, 16, __builtin_shufflevector(a, c, 3, 0))
TEST(narrow, short, 8, BITS)
TEST(broad, int, 32, BITS)

int main(void) {
    test_bytes(200), test_halves(3), test_words(7), test_longs(11);
    test_floats(2), test_doubles(3), test_narrow(5), test_broad(9);
}
