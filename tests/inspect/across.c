// run: analyze --analysis linear-constants
// run: analyze --analysis uninitialized --function main
// run: analyze --analysis points-to --function pointers
// run: analyze --analysis taint --function tainted --source getenv --sink system --sanitizer quote
// run: check --source getenv,fgets --sink system --sanitizer quote --allow dead-store
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int scale(int x) { return 2 * x + 1; }
static char *same(char *text) { return text; }
static char *quote(char *text) { return text; }

static void tainted(void) {
    char *home = same(getenv("HOME"));
    char *fixed = same("ls");
    char line[80], command[80];
    system(fixed);
    system(quote(home));
    system(home);
    fgets(line, sizeof line, stdin);
    strcpy(command, line);
    system(command);
}

static int *choose(int *a, int *b, int c) { return c ? a : b; }
static void pointers(int c) {
    int x = 0, y = 0, z = 0;
    int *(*pick)(int *, int *, int) = choose;
    int *p = pick(&x, &y, c);
    int **box = malloc(sizeof *box);
    *box = &z;
    int *q = *box;
    *p = *q;
}

int main(int argc, char **argv) {
    int unset;
    int a = scale(3);
    int b = scale(a - 2);
    int c = scale(unset);
    tainted();
    pointers(argc);
    return a + b + c;
}

// run: analyze --analysis points-to --function on_the_stack
int on_the_stack(int n, int *given) {
    int *p = n ? __builtin_alloca(n) : given;
    return *p = 1;
}
