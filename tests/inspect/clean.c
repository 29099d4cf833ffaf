// run: check
// Each of these looks like a fault to a careless analysis.
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>

struct flags { unsigned a : 1, b : 3; };
struct pair { int x, y; };

int bit_fields(int v) {
    struct flags f;
    f.a = 1;
    f.b = v;
    return f.b;
}

static int parse(const char *text, int *out) {
    if (!text)
        return -1;
    *out = *text;
    return 0;
}
static void fill(int *out) { *out = 3; }

int by_address(const char *text) {
    int x, y, z, w, *p = &w;
    if (parse(text, &x))
        return 0;
    fill(&y);
    scanf("%d", &z);
    *p = 1;
    return x + y + z + w;
}

int filled(int n) {
    int a[10];
    struct pair p;
    for (int i = 0; i < n; i++)
        a[i] = i;
    p.x = p.y = a[0];
    int *end = &a[10];
    return end[-1] + p.x;
}

static void die(void) { exit(1); }
void serve(void) {
    for (;;)
        if (getchar() < 0)
            die();
}

static jmp_buf rescue;
int resumed(void) {
    int tries = 0;
    if (setjmp(rescue))
        return 10 / tries;
    tries = 1;
    longjmp(rescue, 1);
}

int cases(int k) {
    switch (k) {
    case 0:
        k = 4;
        return k;
        break;
    default:
        if (k > 5) // five;
            return 5;
        k++;
    }
    return k;
}

#define nothing(x)
int constant(int k) {
    const int limit = 4;
    if (k > limit) {
        return 0;
    }
    nothing(k);
    return k;
}

int leaves_early(int *stop) {
    int a[10] = {0};
    for (int i = 0; i <= 10; i++) {
        a[i] = 1;
        if (stop[i])
            break;
    }
    for (int i = 0; i < 20; i++)
        if (stop[i])
            a[i] = 2;
    for (int i = 0; i <= 10; i += 3)
        a[i] = 3;
    return a[0];
}

typedef int lanes __attribute__((vector_size(16)));
int one_lane(int n) {
    lanes v;
    struct flags f;
    int sized[n];
    f.a = 0;
    v[0] = sized[0] = 1;
    return v[0] + f.a + sized[0];
}

void fatal(const char *why);
static void halt(void) { exit(0); }
int table[10];
void guarded(void) {
    for (int i = 0; i < 100; i++) {
        if (i >= 10)
            fatal("full");
        table[i] = 1;
    }
    for (int i = 0; i <= 10; i++) {
        if (i == 10)
            __builtin_trap();
        table[i] = 1;
    }
    halt();
}
