#include <stdint.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

typedef uint64_t entry(uint64_t, uint64_t, uint64_t);

struct call {
    entry *function;
    uint64_t args[3];
    struct { unsigned char *start; int size; } data[4];
};

extern const struct call calls[];
static const struct call *current;

static void print_bytes(const void *start, int size) {
    for (int i = 0; i < size; i++) printf("%02x", ((const unsigned char *)start)[i]);
}

static void report(char exited, uint64_t end) {
    print_bytes(&exited, 1);
    print_bytes(&end, 8);
    for (int i = 0; i < 4; i++) print_bytes(current->data[i].start, current->data[i].size);
    fflush(stdout);
    _exit(0);
}

void __wrap_exit(int status) { report(1, status); }

int main(void) {
    for (current = calls; current->function; current++) {
        if (fork() == 0) {
            alarm(5);
            report(0, current->function(current->args[0], current->args[1], current->args[2]));
        }
        wait(NULL);
        putchar('\n');
        fflush(stdout);
    }
    _exit(0);
}
