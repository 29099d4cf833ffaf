// What C programs count on an optimiser to know. The answers are the same without one.
#include <math.h>
#include <stdio.h>

#ifdef __OPTIMIZE__
#define OPTIMISED(answer, otherwise) (answer)
void never(void);
#else
#define OPTIMISED(answer, otherwise) (otherwise)
static void never(void) { puts("reached"); }
#endif

static inline int is_known(int x) { return __builtin_constant_p(x + 1); }

void compare(double a, double b) {
    if (a < b && b < a) never();
    if (a > NAN) never();
}

int main(int argc, char **argv) {
    volatile float half = -2.5f;
    compare(argc, half);
    printf("%d %d %g %g\n", OPTIMISED(is_known(6), 1), is_known(argc), floor(half), ceil(half));
}
