// The paper's Figure 4, and ten variations. In each, the first test decides the second.
void never(void *);
void action(void *);

#define TWICE(name, type, first, second)           \
    void name(void *out, type a, type b, type c) { \
        if (first)                                 \
            return;                                \
        if (second)                                \
            never(out);                            \
        else                                       \
            action(out);                           \
    }

TWICE(figure_4, unsigned, a + b == 32, 32 - b == a)
TWICE(mirrored, unsigned, a + b == 32, a == 32 - b)
TWICE(other_term, unsigned, a + b == 32, 32 - a == b)
TWICE(exchanged, unsigned, 32 - b == a, a + b == 32)
TWICE(wide, unsigned long, a + b == 64, 64 - b == a)
TWICE(with_sign, int, a + b == 100, 100 - b == a)
TWICE(unequal, unsigned, a + b != 32, 32 - b != a)
TWICE(two_constants, unsigned, a + b == 32, 40 - b == a + 8)
TWICE(difference, unsigned, a - b == 5, a == b + 5)
TWICE(three_terms, unsigned, a + b == c, c - b == a)
TWICE(exclusive_or, unsigned, (a ^ b) == 7, (a ^ 7) == b)
