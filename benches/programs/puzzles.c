// Integer kernels: a sieve, n queens, pancake flips, a knapsack and Collatz chains.
#include "common.h"

int sieve(int n) {
    char *is_composite = calloc(n, 1);
    int count = 0;
    for (int i = 2; i < n; i++)
        if (!is_composite[i]) {
            count++;
            for (long j = (long)i * i; j < n; j += i)
                is_composite[j] = 1;
        }
    free(is_composite);
    return count;
}

static int queens(int *columns, int row, int n) {
    if (row == n)
        return 1;
    int ways = 0;
    for (int column = 0; column < n; column++) {
        int earlier = 0;
        while (earlier < row && columns[earlier] != column && abs(columns[earlier] - column) != row - earlier)
            earlier++;
        if (earlier == row)
            columns[row] = column, ways += queens(columns, row + 1, n);
    }
    return ways;
}

int flips(const int *start, int n) {
    int stack[16], count = 0;
    for (int i = 0; i < n; i++)
        stack[i] = start[i];
    for (; stack[0]; count++)
        for (int low = 0, high = stack[0]; low < high; low++, high--) {
            int kept = stack[low];
            stack[low] = stack[high], stack[high] = kept;
        }
    return count;
}

int knapsack(int *best, int room, int items) {
    for (int i = 0; i <= room; i++)
        best[i] = 0;
    while (items--) {
        int weight = 20 + next_random() % 200, value = next_random() % 1000;
        for (int i = room; i >= weight; i--)
            if (best[i - weight] + value > best[i])
                best[i] = best[i - weight] + value;
    }
    return best[room];
}

int main(int argc, char **argv) {
    vary_input(argc);
    static int best[20001];
    int order[16], n = 9 + (argc > 0);
    long total = queens(order, 0, n) + knapsack(best, 20000, 3000);
    for (int round = 0; round < 30; round++)
        total += sieve(500000 + round);
    for (int i = 0; i < n; i++)
        order[i] = i;
    for (int round = 0; round < 600000; round++) {
        int a = next_random() % n, b = next_random() % n, kept = order[a];
        order[a] = order[b], order[b] = kept;
        total += flips(order, n);
    }
    for (unsigned long start = 1; start < 400000; start++)
        for (unsigned long x = start; x != 1; total++)
            x = x % 2 ? 3 * x + 1 : x / 2;
    printf("%ld\n", total);
}
