#include <stdio.h>

static int namesake = 20, clash = 3;
static int helper(void) { return namesake++ + clash++; }

int replaced(void) { return 2; }
__attribute__((weak)) int kept = 3;
__attribute__((common)) int merged[50];
__attribute__((visibility("hidden"))) int hidden = 5;
_Thread_local int elsewhere = 12;
__attribute__((section("registry"), used)) static const int entry = 23;

int from_other(void) {
    merged[1] = merged[49] = 4;
    return helper();
}

__attribute__((constructor(150))) static void first(void) { puts("first"); }
