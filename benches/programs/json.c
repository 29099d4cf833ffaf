// Parsing: writes a JSON text, and reads it into a tree by recursive descent.
#include "common.h"

typedef enum { NUMBER, TEXT, LIST, OBJECT, WORD } Kind;
typedef struct Node { Kind kind; long number; const char *text; struct Node *child, *next; } Node;
typedef struct { const char *at; Node *free; } Reader;

static char *write_value(char *out, int depth) {
    switch (next_random() % (depth < 6 ? 6 : 3)) {
    case 0: return out + sprintf(out, "%d", (int)(next_random() % 200000) - 100000);
    case 1: return out + sprintf(out, "\"text\\n%u of some length\"", next_random() % 1000);
    case 2: return stpcpy(out, next_random() & 1 ? "true" : "null");
    }
    int is_list = next_random() & 1;
    *out++ = is_list ? '[' : '{';
    for (int n = 2 + next_random() % 5; n > 0; n--) {
        if (!is_list)
            out += sprintf(out, "\"key%d\": ", n);
        out = stpcpy(write_value(out, depth + 1), n > 1 ? ",\n  " : "");
    }
    *out++ = is_list ? ']' : '}';
    return out;
}

static char peek(Reader *r) {
    while (*r->at == ' ' || *r->at == '\n' || *r->at == '\t' || *r->at == '\r')
        r->at++;
    return *r->at;
}

static const char *read_text(Reader *r) {
    const char *start = ++r->at;
    for (; *r->at != '"'; r->at++)
        if (*r->at == '\\')
            r->at++;
    r->at++;
    return start;
}

static Node *read_value(Reader *r) {
    Node *node = r->free++;
    *node = (Node){0};
    char first = peek(r);
    if (first == '"') {
        node->kind = TEXT, node->text = read_text(r);
    } else if (first == '[' || first == '{') {
        node->kind = first == '[' ? LIST : OBJECT;
        Node **link = &node->child;
        do {
            r->at++;
            if (node->kind == OBJECT)
                peek(r), read_text(r), peek(r), r->at++;
            *link = read_value(r);
            link = &(*link)->next;
        } while (peek(r) == ',');
        r->at++;
    } else if (!memcmp(r->at, "true", 4) || !memcmp(r->at, "null", 4)) {
        node->kind = WORD, r->at += 4;
    } else {
        int sign = first == '-' ? r->at++, -1 : 1;
        while (*r->at >= '0' && *r->at <= '9')
            node->number = node->number * 10 + (*r->at++ - '0');
        node->number *= sign;
    }
    return node;
}

static long weigh(const Node *node) {
    return node ? node->kind + node->number + weigh(node->child) + weigh(node->next) : 0;
}

int main(int argc, char **argv) {
    vary_input(argc);
    char *text = malloc(1 << 24), *end = text;
    *end++ = '[';
    while (end - text < 200000)
        end = stpcpy(write_value(end, 1), ",");
    strcpy(end, "0]");
    Node *nodes = malloc(200000 * sizeof *nodes);
    long total = 0;
    for (int round = 0; round < 1500; round++)
        total += weigh(read_value(&(Reader){text, nodes}));
    printf("%ld\n", total);
}
