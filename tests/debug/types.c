#include <stdio.h>

enum Colour { RED, GREEN = -2 };
typedef struct Node {
    int id;
    unsigned small : 3, wide : 9;
    enum Colour colour;
    union { int whole; unsigned char bytes[4]; };
    double grid[2][3];
    const struct Node *next;
    int (*show)(const char *, ...);
} Node;

static long visits = 5;

static int visit(const Node *node, float weight) {
    static int depth = 3;
    int id = node->id;
    {
        int id = 100 + depth++;
        visits += id;
    }
    return id + weight;
}

int main(int argc, char **argv) {
    Node last = {.id = 2};
    Node first = {1, 5, 300, GREEN, {.whole = 65}, {{1, 2, 3}, {4, 5, 6}}, &last, printf};
    int squares[argc + 2];
    for (int i = 0; i < argc + 2; i++)
        squares[i] = i * i;
    int sum = visit(&first, 0.5f);
    return sum + squares[0] - 1;
}
