// An interpreter that walks a tree, with tagged values that are passed by value.
#include "../common.h"

typedef struct { enum { INTEGER, REAL } tag; union { long integer; double real; }; } Value;
typedef enum { CONSTANT, VARIABLE, ADD, SUBTRACT, MULTIPLY, LESS, CHOOSE, ASSIGN } Kind;
typedef struct Node { Kind kind; int slot; Value value; struct Node *a, *b, *c; } Node;

static Value integer(long n) { return (Value){INTEGER, .integer = n % 1000003}; }
static Value real(double x) { return (Value){REAL, .real = x > 1e6 || x < -1e6 ? 1.5 : x}; }
static double as_real(Value v) { return v.tag == REAL ? v.real : v.integer; }

static Value arithmetic(Kind kind, Value a, Value b) {
    if (a.tag == INTEGER && b.tag == INTEGER)
        return integer(kind == ADD ? a.integer + b.integer : kind == SUBTRACT ? a.integer - b.integer : a.integer * b.integer);
    double x = as_real(a), y = as_real(b);
    return real(kind == ADD ? x + y : kind == SUBTRACT ? x - y : x * y);
}

static Value evaluate(const Node *node, Value *variables) {
    switch (node->kind) {
    case CONSTANT: return node->value;
    case VARIABLE: return variables[node->slot];
    case CHOOSE: return evaluate(as_real(evaluate(node->c, variables)) != 0 ? node->a : node->b, variables);
    case ASSIGN: return variables[node->slot] = evaluate(node->a, variables);
    default: break;
    }
    Value a = evaluate(node->a, variables), b = evaluate(node->b, variables);
    return node->kind == LESS ? integer(as_real(a) < as_real(b)) : arithmetic(node->kind, a, b);
}

static Node *grow(int depth) {
    Node *node = calloc(1, sizeof *node);
    node->kind = depth == 0 ? next_random() % 2 : 2 + next_random() % 6;
    node->slot = next_random() % 8;
    node->value = next_random() % 8 ? integer(next_random() % 100) : real(0.5);
    if (depth > 0)
        node->a = grow(depth - 1), node->b = grow(depth - 1), node->c = grow(0);
    return node;
}

int main(int argc, char **argv) {
    vary_input(argc);
    Node *programs[40];
    for (int i = 0; i < 40; i++)
        programs[i] = grow(6);
    double total = 0;
    for (int round = 0; round < 25000; round++) {
        Value variables[8];
        for (int i = 0; i < 8; i++)
            variables[i] = integer(round + i);
        for (int i = 0; i < 40; i++)
            total += as_real(evaluate(programs[i], variables));
    }
    printf("%.3f\n", total);
}
