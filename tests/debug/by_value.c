#include <stdio.h>

struct Big { long a, b, c; };

static struct Big shuffle(struct Big given, int a, int b, int c, int d, int e, int f, int g, int h) {
    struct Big made = {given.b, given.c, h};
    puts("every register is lost here");
    return made;
}

int main(void) {
    return shuffle((struct Big){1, 2, 3}, 0, 0, 0, 0, 0, 0, 0, 8).c - 8;
}
