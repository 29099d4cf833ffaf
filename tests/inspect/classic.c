// run: analyze --analysis available-expressions --function expressions
// run: analyze --analysis very-busy-expressions --function expressions
// run: analyze --analysis definite-init --function expressions
// run: analyze --analysis constants --function sum
// run: analyze --analysis constants --function sum --solver mop
// run: analyze --analysis constants --function sum --solver datalog
// run: analyze --analysis liveness --function tangle --solver intervals
// run: analyze --analysis paths --function tangle
// run: analyze --analysis memory-ssa --function memory
// run: analyze --analysis liveness --function missing
int expressions(int a, int b) {
    int x = a + b;
    int y, z;
    if (x > 0) {
        y = (b + a) * 2;
        z = a - b;
    } else {
        y = a - b;
        b = 1;
    }
    for (int i = 0; i < y; i++)
        x += a * b;
    return x;
}

int sum(int c) {
    int x, y, z;
    unsigned char high = 200;
    if (c) {
        x = 2;
        y = 3;
    } else {
        x = 3;
        y = 2;
    }
    z = x + y;
    return z + high;
}

int tangle(int n) {
    if (n & 1)
        goto tock;
tick:
    n--;
tock:
    n -= 2;
    if (n > 0)
        goto tick;
    return n;
}

int counter;
int memory(int *p, int c) {
    counter = 1;
    if (c)
        *p = 2;
    return counter;
}
