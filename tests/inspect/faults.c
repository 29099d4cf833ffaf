// run: check
#include <stdlib.h>
#include <string.h>

int never_set(void) {
    int x;
    return x + 1;
}

int sometimes_set(int c) {
    int x;
    if (c)
        x = 1;
    return x;
}

static void set_if(int *out, int c) {
    if (c)
        *out = 1;
}

int set_by_callee(int c) {
    int x;
    set_if(&x, c);
    return x;
}

int overwritten(int a) {
    int x = a * 2;
    x = a + 1;
    return x;
}

int after_return(int a) {
    return a;
    a += 1;
}

int never_true(int a) {
    if (a > 10 && a < 5)
        return 1;
    return 0;
}

void endless(int *p) {
    int i = 0;
    while (i < 10)
        *p += 1;
}

int past_the_end(void) {
    int a[8], i;
    for (i = 0; i < 8; i++)
        a[i] = i;
    return a[i];
}

void short_allocation(void) {
    char *p = malloc(4);
    memset(p, 0, 8);
}

int by_zero(int a, int b) {
    if (b == 0)
        return a / b;
    return a % b;
}

int after_both(int a) {
    if (a) {
        return 1;
    } else {
        return 2;
    }
    return 3;
}

int folded(void) {
    const int zero = 0;
    return 10 / zero;
}

static int peek(int *p) { return *p; }
int read_by_callee(void) {
    int x;
    return peek(&x);
}

void one_too_many(void) {
    int a[10];
    for (int i = 0; i <= 10; i++)
        a[i] = 0;
        for (int i = 9; i >= 0; i--)
        a[i - 1] = 0;
}

struct record { int cells[4], after; };
int inner_array(struct record *record) { return record->cells[4]; }
int through_a_pointer(void) {
    int a[3] = {0}, *p = a + 1;
    return p[2];
}
