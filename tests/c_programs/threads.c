// Atomics of each size, fences and thread-locals, on four threads.
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>

enum { THREADS = 4, ROUNDS = 20000 };

static struct { _Atomic unsigned char bytes[2]; _Atomic short half; _Atomic int word; _Atomic long wide; } shared;
static _Atomic unsigned flips;
static _Atomic double real;
static atomic_flag lock;
static long guarded;
_Thread_local long own = 5;
static _Thread_local char zeroed[40];

static void *work(void *number) {
    for (int round = 0; round < ROUNDS; round++) {
        shared.bytes[1] += 3, shared.half--, shared.word++;
        long seen = atomic_load_explicit(&shared.wide, memory_order_relaxed);
        while (!atomic_compare_exchange_weak(&shared.wide, &seen, seen + (1L << 33))) {}
        flips ^= round * 77;
        real += 0.5;
        while (atomic_flag_test_and_set_explicit(&lock, memory_order_acquire)) {}
        guarded++;
        atomic_flag_clear_explicit(&lock, memory_order_release);
        own += (long)number, zeroed[round % 40] ^= round % 3;
    }
    atomic_thread_fence(memory_order_seq_cst);
    return (void *)(own + zeroed[7]);
}

int main(void) {
    pthread_t threads[THREADS];
    for (long index = 0; index < THREADS; index++) pthread_create(&threads[index], 0, work, (void *)index);
    for (int index = 0; index < THREADS; index++) {
        void *result;
        pthread_join(threads[index], &result);
        printf("%ld ", (long)result);
    }
    printf("%d %d %d %d %ld %u %g %ld %ld\n", shared.bytes[0], shared.bytes[1], shared.half, shared.word, shared.wide, flips, real, guarded, own);
    short expected = -3;
    printf("%d ", atomic_exchange(&shared.half, -3));
    printf("%d\n", atomic_compare_exchange_strong(&shared.half, &expected, 9));
}
