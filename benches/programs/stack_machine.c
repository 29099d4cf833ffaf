// An interpreter: a switch in a loop over tagged values, running a sieve and a recursive function.
#include "common.h"

enum { PUSH, GET, SET, ADD, SUB, MUL, LESS, JUMP, UNLESS, CALL, RETURN, READ, WRITE, POP, STOP };
typedef struct { int is_float; union { long i; double f; }; } Value;
typedef struct { Value stack[4096], *top; const int *returns[256]; Value *frames[256]; char heap[1 << 16]; } Machine;

#define BINARY(op)                                                          \
    m->top--;                                                               \
    if (m->top[-1].is_float || m->top->is_float)                            \
        m->top[-1].f = m->top[-1].f op m->top->f;                           \
    else                                                                    \
        m->top[-1].i = m->top[-1].i op m->top->i;                           \
    break

long run(Machine *m, const int *code) {
    const int *pc = code;
    Value *frame = m->top = m->stack;
    int depth = 0;
    for (;;)
        switch (*pc++) {
        case PUSH: *m->top++ = (Value){.i = *pc++}; break;
        case GET: *m->top++ = frame[*pc++]; break;
        case SET: frame[*pc++] = *--m->top; break;
        case ADD: BINARY(+);
        case SUB: BINARY(-);
        case MUL: BINARY(*);
        case LESS: BINARY(<);
        case JUMP: pc = code + *pc; break;
        case UNLESS: pc = (--m->top)->i ? pc + 1 : code + *pc; break;
        case CALL:
            m->returns[depth] = pc + 1, m->frames[depth++] = frame;
            frame = m->top - 1, pc = code + *pc;
            break;
        case RETURN:
            *frame = m->top[-1], m->top = frame + 1;
            pc = m->returns[--depth], frame = m->frames[depth];
            break;
        case READ: m->top[-1].i = m->heap[m->top[-1].i & 0xffff]; break;
        case WRITE: m->top -= 2, m->heap[m->top->i & 0xffff] = m->top[1].i; break;
        case POP: m->top--; break;
        default: return m->top[-1].i;
        }
}

int main(int argc, char **argv) {
    vary_input(argc);
    static Machine machine;
    static const int fibonacci[] = {
        PUSH, 32, CALL, 5, STOP,
        GET, 0, PUSH, 2, LESS, UNLESS, 15, GET, 0, RETURN,
        GET, 0, PUSH, 1, SUB, CALL, 5, GET, 0, PUSH, 2, SUB, CALL, 5, ADD, RETURN};
    static const int marks[] = {
        PUSH, 0, PUSH, 0,
        GET, 0, PUSH, 4000000, LESS, UNLESS, 36,
        GET, 0, PUSH, 7, MUL, GET, 0, WRITE, GET, 1, GET, 0, READ, ADD, SET, 1,
        GET, 0, PUSH, 1, ADD, SET, 0, JUMP, 4, STOP};
    printf("%ld %ld\n", run(&machine, fibonacci), run(&machine, marks));
}
