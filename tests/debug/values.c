#include <stdio.h>

static int down(int left, int total) {
    if (left == 0)
        return total;
    printf("%d\n", left);
    return down(left - 1, total + left);
}

__attribute__((noinline)) int work(int count) {
    const int bonus = 7;
    int limit = count * 3;
    return down(limit, 0) * limit + bonus + count;
}

int main(int argc, char **argv) {
    return work(argc + 1) != 135;
}
