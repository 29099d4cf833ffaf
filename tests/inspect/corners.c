// run: analyze --analysis definite-init --function arms
// run: analyze --analysis uninitialized --function arms
// run: analyze --analysis liveness --function wide
// run: analyze --analysis constants --function shadows
// run: analyze --analysis linear-constants --function main
// run: check --source getenv,gettenv --sink memcpy --allow dead-store,unreachable
#include <stdlib.h>
#include <string.h>

int arms(int c) {
    int x, y;
    int *p = c ? &x : &y;
    *p = 1;
    return c;
}

long double wide(__int128 w) {
    long double sum = w;
    return sum;
}

int shadows(void) {
    int x = 1;
    for (int i = 0; i < 1; i++) {
        int x = 2;
    }
    for (int i = 3; i < 1; i++)
        x = 1;
    return x;
}

int never_runs(char *to, char *from) {
    int x, k = 0;
    memcpy(to, from, atoi(getenv("N")));
    return k ? x : 0;
}

int changed = 1;
__attribute__((constructor)) static void first(void) { changed = 2; }
int main(void) { return changed; }
