// Variadic definitions, with arguments of every class in registers and on the stack.
#include <stdarg.h>
#include <stdio.h>

struct pair { long whole; double part; };
struct big { long words[5]; };

static double sum_list(const char *kinds, va_list list) {
    double sum = 0;
    for (; *kinds; kinds++) {
        sum *= 1.5;
        switch (*kinds) {
        case 'i': sum += va_arg(list, int); break;
        case 'd': sum += va_arg(list, double); break;
        case 'L': sum += va_arg(list, long double); break;
        case 'p': { struct pair p = va_arg(list, struct pair); sum += p.whole - p.part; break; }
        case 'b': sum += va_arg(list, struct big).words[4]; break;
        }
    }
    return sum;
}

double twice(const char *kinds, ...) {
    va_list list, copy;
    if (!kinds) return 0;
    va_start(list, kinds);
    va_copy(copy, list);
    double sum = sum_list(kinds, list) + sum_list(kinds, copy);
    va_end(copy);
    va_end(list);
    return sum;
}

// The named parameters use up the integer registers, and some of the others.
void crowded(int a, int b, int c, int d, int e, int f, int g, double x, float y, const char *format, ...) {
    _Alignas(64) char text[100];
    va_list list;
    va_start(list, format);
    vsnprintf(text, sizeof text, format, list);
    va_end(list);
    printf("%d %g %s\n", a + b + c + d + e + f + g, x + y, text);
}

int main(void) {
    printf("%g %g %g\n", twice(0), twice(""), twice("ii", 1, -2));
    printf("%g\n", twice("iiiiiiiiidddddddddd", 1, 2, 3, 4, 5, 6, 7, 8, 9, .1, .2, .3, .4, .5, .6, .7, .8, .9, 1.));
    printf("%g\n", twice("pLbiLp", (struct pair){3, .5}, 7.25L, (struct big){{[4] = 9}}, 4, -1.L, (struct pair){8, 2}));
    crowded(1, 2, 3, 4, 5, 6, 7, .5, .25f, "%s %g %d", "and", 2.5, 8);
}
