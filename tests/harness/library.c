#include <stdio.h>

typedef struct { float x; signed char tag; } Small;
typedef struct { double a; long b; } Pair;
typedef struct { long items[3]; Small small; } Big;
typedef struct { const char *name; long (*function)(long); } Entry;

Big rotate(Big big, Pair pair);
Pair split(Small small);
double total(int count, ...);
long triangle(long count);
void measure(void);
extern const Entry entry;

Pair sizes;

Small adjust(Small small) { return (Small){small.x * 2, small.tag - 1}; }

int main(void) {
    Big big = rotate((Big){{1, 2, 3}, {1.5f, -4}}, (Pair){0.25, 9});
    printf("%ld %ld %ld %g %d\n", big.items[0], big.items[1], big.items[2], big.small.x, big.small.tag);
    Pair pair = split(big.small);
    printf("%g %ld\n", pair.a, pair.b);
    printf("%g\n", total(10, 1, .5, 2, .5, 3, .5, 4, .5, 5, .5, 6, .5, 7, .5, 8, .5, 9, .5, 10, .25));
    printf("%s %ld\n", entry.name, entry.function(100));
    measure();
    printf("%ld\n", sizes.b);
}
