#include <stdio.h>

__attribute__((noinline)) static int leaf(int number) {
    return printf("%d\n", number);
}

static int inner(int doubled) {
    return leaf(doubled + 1) + doubled;
}

static int outer(int given) {
    const int factor = 2;
    return inner(given * factor) + given;
}

__attribute__((noinline)) int work(int count) {
    return outer(count + 9) + count;
}

int main(int argc, char **argv) {
    return work(argc) != 34;
}
