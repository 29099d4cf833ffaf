// Linkage, visibility, sections, aliases and constructors, across two files.
// with: linkage/other.c
#include <stdint.h>
#include <stdio.h>

static int namesake = 1;
static int helper(void) { return namesake++; }
int from_other(void);
int clash = 40;

__attribute__((weak)) int replaced(void) { return 1; }
int first_choice(void) __attribute__((alias("replaced")));
__attribute__((weak)) int kept = 2;
__attribute__((weak)) extern int absent(void), absent_datum;
__attribute__((common)) int merged[2];
__attribute__((visibility("hidden"))) extern int hidden;
__attribute__((visibility("protected"))) int protected = 6;
extern _Thread_local int elsewhere;

int table[3] = {7, 8, 9};
extern int other_name[3] __attribute__((alias("table")));
int *const inside = &table[2];

__attribute__((section("registry"), used)) static const int entry = 100;
extern const int __start_registry[], __stop_registry[];
__attribute__((section(".text.apart"), aligned(256), noinline)) int placed(void) { return 11; }

__attribute__((constructor(200))) static void second(void) { puts("second"); }
__attribute__((constructor)) static void third(void) { puts("third"); }
__attribute__((destructor)) static void last(void) { puts("last"); }

int main(void) {
    int (*volatile address)(void) = placed, registered = 0;
    for (const int *each = __start_registry; each < __stop_registry; each++) registered += *each;
    helper();
    printf("%d %d\n", helper(), from_other());
    printf("%d %d %d %d %d\n", replaced(), first_choice(), kept, absent ? absent() : -1, &absent_datum != 0);
    printf("%d %d %d %d %d\n", merged[1], hidden, protected, elsewhere, clash);
    printf("%d %d %d %d %d\n", other_name[1], *inside, registered, address(), (int)((uintptr_t)address % 256));
}
