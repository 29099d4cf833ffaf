// Where C promises less than an optimiser would like.
#include <stdarg.h>
int printf(const char *, ...);
double floor(double), round(double);

static int *kept;
__attribute__((noinline)) void keep(int n, ...) {
    va_list list;
    va_start(list, n);
    kept = va_arg(list, int *);
    va_end(list);
}

static void a_variadic_function_keeps_a_pointer(void) {
    int x = 1;
    keep(1, &x);
    x = 5;
    *kept += 2;
    printf("%d\n", x);
}

static float floorf(float x) { return (float)floor(x); }
static double fmax(double a, double b) { return __builtin_fmax(a, b); }
static float roundf(float x, int times) { return x * times; }

static void private_functions_have_the_librarys_names(void) {
    volatile float x = 2.75f;
    printf("%g %g %g %g\n", floorf(x), fmax(x, 3.5), roundf(x, 4), round(x));
}

static void empty_assembly_passes_values_on(int n) {
    int any = 0, either = 0, in_register = 0;
    __asm__("" : "=g"(any) : "0"(n + 40));
    __asm__("" : "=rm"(either) : "0"(n + 41));
#ifdef __x86_64__
    __asm__("" : "=a"(in_register) : "a"(n + 42));
#endif
    printf("%d %d %d\n", any, either, in_register);
}

int main(int count, char **arguments) {
    a_variadic_function_keeps_a_pointer();
    private_functions_have_the_librarys_names();
    empty_assembly_passes_values_on(count);
}
