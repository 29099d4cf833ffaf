// long double, _Complex and 128-bit integers, at the edges of their ranges.
#include <complex.h>
#include <math.h>
#include <stdio.h>

#define OPAQUE __attribute__((noinline))

static volatile long double reals[] = {0, -0.0L, 1.0L / 3, -7, 0x1p63L + 1, 1e4000L, INFINITY, NAN};
static volatile __int128 wholes[] = {1, -3, (__int128)1 << 64, -((__int128)12345 << 90) - 7};

OPAQUE long double mix(int a, long double b, double c, long double d) { return a * b - c / d; }
OPAQUE long double complex turn(long double complex z) { return z * (2 + I); }
OPAQUE __int128 late(int a, int b, int c, __int128 d, __int128 e) { return d * e + a + b + c; }

static void show(long double x) { isnan(x) ? printf("nan ") : printf("%La ", x); }
static void show_whole(unsigned __int128 x) { printf("%lx:%lx ", (long)(x >> 64), (long)x); }

int main(void) {
    for (int i = 0; i < 8; i++) {
        long double a = reals[i];
        for (int j = 0; j < 8; j++) {
            long double b = reals[j];
            show(a + b), show(a - b), show(a * b), show(a / b), show(a < b ? a : b), show(mix(i, a, j, b));
            printf("%d%d%d%d%d%d%d\n", a == b, a != b, a < b, a <= b, a > b, a >= b, islessgreater(a, b));
        }
        show((float)a), show((double)a), show(fabsl(a)), show(-a), show(sqrtl(a));
        if (fabsl(a) < 1e19L) printf("%lu %d", (unsigned long)fabsl(a), (int)(a / 1e10L));
    }
    long double complex z = turn(reals[2] + reals[3] * I);
    show(creall(z)), show(cimagl(z));
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) {
            unsigned __int128 a = wholes[i], b = wholes[j];
            show_whole(a + b), show_whole(a * b), show_whole(a / b), show_whole(wholes[i] % wholes[j]);
            show_whole(a << 33 * j), show_whole(wholes[i] >> 40 * j), show_whole(late(1, 2, 3, a >> 70, b >> 70));
            show(wholes[i]), printf("%d %d\n", a < b, wholes[i] < wholes[j]);
        }
}
