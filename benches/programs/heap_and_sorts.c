// Sorting and searching: a binary heap of structs, merge sort, radix sort and binary search.
#include "common.h"

typedef struct { uint32_t key, id; } Item;

static void sift_down(Item *heap, int at, int n) {
    for (int child; (child = 2 * at + 1) < n; at = child) {
        if (child + 1 < n && heap[child + 1].key > heap[child].key)
            child++;
        if (heap[at].key >= heap[child].key)
            return;
        Item kept = heap[at];
        heap[at] = heap[child], heap[child] = kept;
    }
}

void heap_sort(Item *items, int n) {
    for (int i = n / 2 - 1; i >= 0; i--)
        sift_down(items, i, n);
    while (--n > 0) {
        Item top = items[0];
        items[0] = items[n], items[n] = top;
        sift_down(items, 0, n);
    }
}

void merge_sort(int *a, int *spare, int n) {
    if (n < 2)
        return;
    int half = n / 2, i = 0, j = half, k = 0;
    merge_sort(a, spare, half), merge_sort(a + half, spare, n - half);
    while (i < half && j < n)
        spare[k++] = a[i] <= a[j] ? a[i++] : a[j++];
    while (i < half)
        spare[k++] = a[i++];
    for (i = 0; i < k; i++)
        a[i] = spare[i];
}

void radix_sort(uint32_t *a, uint32_t *spare, size_t n) {
    for (int shift = 0; shift < 32; shift += 8) {
        size_t starts[257] = {0};
        for (size_t i = 0; i < n; i++)
            starts[(a[i] >> shift & 255) + 1]++;
        for (int i = 0; i < 256; i++)
            starts[i + 1] += starts[i];
        for (size_t i = 0; i < n; i++)
            spare[starts[a[i] >> shift & 255]++] = a[i];
        uint32_t *other = a;
        a = spare, spare = other;
    }
}

int lower_bound(const int *a, int n, int wanted) {
    int low = 0;
    while (low < n) {
        int middle = low + (n - low) / 2;
        if (a[middle] < wanted)
            low = middle + 1;
        else
            n = middle;
    }
    return low;
}

int main(int argc, char **argv) {
    vary_input(argc);
    enum { N = 50000 };
    static Item items[N];
    static int numbers[N], spare[N];
    static uint32_t words[N];
    unsigned long total = 0;
    for (int round = 0; round < 25; round++) {
        for (int i = 0; i < N; i++)
            items[i] = (Item){next_random(), i}, numbers[i] = next_random(), words[i] = next_random();
        heap_sort(items, N), merge_sort(numbers, spare, N), radix_sort(words, (uint32_t *)spare, N);
        for (int i = 0; i < N; i++)
            total += lower_bound(numbers, N, next_random()) + items[i].id * i + words[i];
    }
    printf("%lu\n", total);
}
