// Tables of integers: a knapsack, all shortest paths, a longest rising run and a prime sieve.
#include "../common.h"

#define MAX(a, b) ((a) > (b) ? (a) : (b))
enum { ITEMS = 200, ROOM = 5000, NODES = 120, LIMIT = 200000 };

int knapsack(const int *weights, const int *values, int count, int room) {
    int *best = calloc(room + 1, sizeof *best);
    for (int item = 0; item < count; item++)
        for (int left = room; left >= weights[item]; left--)
            best[left] = MAX(best[left], best[left - weights[item]] + values[item]);
    int answer = best[room];
    free(best);
    return answer;
}

void close_paths(int distance[NODES][NODES]) {
    for (int via = 0; via < NODES; via++)
        for (int from = 0; from < NODES; from++)
            for (int to = 0; to < NODES; to++)
                if (distance[from][via] + distance[via][to] < distance[from][to])
                    distance[from][to] = distance[from][via] + distance[via][to];
}

int longest_rise(const unsigned *numbers, int count, unsigned *ends) {
    int length = 0;
    for (int i = 0; i < count; i++) {
        int low = 0, high = length;
        while (low < high) {
            int middle = (low + high) / 2;
            if (ends[middle] < numbers[i])
                low = middle + 1;
            else
                high = middle;
        }
        ends[low] = numbers[i];
        length += low == length;
    }
    return length;
}

int count_primes(char *is_prime, int limit) {
    for (int i = 0; i < limit; i++)
        is_prime[i] = 1;
    int count = 0;
    for (int i = 2; i < limit; i++)
        if (is_prime[i]) {
            count++;
            for (int multiple = 2 * i; multiple < limit; multiple += i)
                is_prime[multiple] = 0;
        }
    return count;
}

int main(int argc, char **argv) {
    static int weights[ITEMS], values[ITEMS], distance[NODES][NODES];
    static unsigned numbers[20000], ends[20000];
    static char sieve[LIMIT];
    vary_input(argc);
    long total = 0;
    for (int round = 0; round < 90; round++) {
        for (int i = 0; i < ITEMS; i++)
            weights[i] = 1 + next_random() % 200, values[i] = next_random() % 1000;
        for (int i = 0; i < NODES * NODES; i++)
            distance[i / NODES][i % NODES] = 1 + next_random() % 1000;
        for (int i = 0; i < 20000; i++)
            numbers[i] = next_random();
        close_paths(distance);
        total += knapsack(weights, values, ITEMS, ROOM) + distance[round][1];
        total += longest_rise(numbers, 20000, ends) + count_primes(sieve, LIMIT - round);
    }
    printf("%ld\n", total);
}
