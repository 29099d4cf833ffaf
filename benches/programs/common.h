// What the C benchmarks share: a seeded generator.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t random_state = 0x9e3779b97f4a7c15;

static inline uint32_t next_random(void) {
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    return random_state >> 33;
}

// Any argument gives other data, on which a profile can be trained.
static inline void vary_input(int argc) { random_state += argc - 1; }
