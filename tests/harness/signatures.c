/* The fixed part of the C half of a program that signatures.rs generates. */
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { POSITIONS = 24, BOOL = 3, FIRST_STRUCT = 12 };

extern int64_t wide[POSITIONS];
static int filling;

static uint64_t next_random(void) {
    static uint64_t state = 1;
    return state = state * 6364136223846793005u + 1442695040888963407u;
}

/* visitN fills `given`, or tells whether `seen` differs from it. Padding is left out. */
#define VISIT(n, body) \
    extern T##n given##n[POSITIONS], seen##n[POSITIONS]; \
    static int visit##n(T##n *given, T##n *seen) { body }
#define SCALAR(n) \
    VISIT(n, if (filling) *given = (T##n)(n == BOOL ? next_random() >> 63 : next_random()); \
          return *given != *seen;) \
    static int64_t widen##n(T##n *given) { return (int64_t)*given; }
#define FIELD(n, name, count) \
    for (int i = 0; i < count; i++) differs |= visit##n((T##n *)&given->name + i, (T##n *)&seen->name + i);
#define STRUCT(n, fields) \
    VISIT(n, int differs = 0; fields return differs;) \
    static int64_t widen##n(T##n *given) { return 0; }
#define TYPE(n) { sizeof(T##n), (char *)given##n, (char *)seen##n, (void *)visit##n, (void *)widen##n }

extern const struct type {
    size_t size;
    char *given, *seen;
    int (*visit)(void *given, void *seen);
    int64_t (*widen)(void *given);
} types[];

extern const struct signature {
    void (*callers[2])(void);
    int count;
    struct value { int position, type; } values[POSITIONS];
} signatures[];

/* Sets a value up for a call, or after it tells whether it arrived wrong. */
static int visit(struct value value) {
    const struct type *type = &types[value.type];
    char *given = type->given + value.position * type->size;
    char *seen = type->seen + value.position * type->size;
    if (filling) memset(seen, 0, type->size);
    int is_integer = value.type >= BOOL && value.type < FIRST_STRUCT;
    return type->visit(given, seen) || (is_integer && wide[value.position] != type->widen(given));
}

int main(void) {
    int index = 0;
    for (const struct signature *signature = signatures; signature->count; signature++, index++) {
        for (int callee_is_ours = 0; callee_is_ours < 2; callee_is_ours++) {
            filling = 1;
            for (int i = 0; i < signature->count; i++) visit(signature->values[i]);
            signature->callers[callee_is_ours]();
            filling = 0;
            for (int i = 0; i < signature->count; i++) {
                if (visit(signature->values[i])) {
                    printf("value %d of %s%d is wrong\n", i, callee_is_ours ? "ours" : "theirs", index);
                }
            }
        }
    }
    printf("%d signatures\n", index);
}
