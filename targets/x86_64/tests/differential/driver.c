/* Runs each generated function on each row of inputs, and prints the first wrong result. */
#include <execinfo.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 6, COLUMNS = 8, MAX_RESULTS = 256 };

struct test {
    void (*run)(const uint64_t *inputs, uint64_t *results);
    uint64_t count;
    const struct {
        uint64_t inputs[ROWS][COLUMNS];
        uint64_t expected[][ROWS];
    } *data;
};

extern const struct test tests[];

static void *frames[16];
static int depth_of_main;

/* Unwinds through its caller, and gives back its last argument, which comes on the stack. */
uint64_t last_of_seven(long a, long b, long c, long d, long e, long f, uint64_t last) {
    char text[128];
    snprintf(text, sizeof text, "%ld %f", a ^ b ^ c ^ d ^ e ^ f, 1.5); /* clobbers registers */
    if (backtrace(frames, 16) != depth_of_main + 2) {
        puts("with wrong unwind rules");
        exit(1);
    }
    return last;
}

int main(void) {
    depth_of_main = backtrace(frames, 16);
    for (int t = 0; tests[t].run; t++)
        for (int row = 0; row < ROWS; row++) {
            uint64_t results[MAX_RESULTS];
            tests[t].run(tests[t].data->inputs[row], results);
            for (uint64_t i = 0; i < tests[t].count; i++)
                if (results[i] != tests[t].data->expected[i][row]) {
                    printf("%d: result %lu of row %d is %#lx, not %#lx\n", t, i, row, results[i],
                           tests[t].data->expected[i][row]);
                    return 1;
                }
        }
    return 0;
}
