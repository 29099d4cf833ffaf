#include <stdarg.h>
#include <stdint.h>

typedef struct { int64_t a, b; } Pair;
typedef struct { double x, y; } Plane;
extern int32_t shared;

#define TWENTY \
    int8_t a, float b, uint8_t c, double d, int16_t e, double f, uint16_t g, float h, int32_t i, double j, \
    Pair k, double l, uint64_t m, float n, Plane o, double p, _Bool q, float r, int8_t s, const char *t

int16_t toy_twenty(TWENTY);

/* Exchanges arguments of one type, so that none passes through untouched. */
int8_t c_twenty(TWENTY) {
    shared += 1;
    Pair pair = { k.b, k.a };
    Plane plane = { o.y, o.x };
    return 30 * toy_twenty(s, r, c + 1, p, e - 1, l, g + 1, n, i - 1, j + 1, pair, f, m + 1, h, plane, d, !q, b, a, t + 1);
}

double c_sum(int count, ...) {
    va_list planes;
    va_start(planes, count);
    double sum = 0;
    while (count--) {
        Plane plane = va_arg(planes, Plane);
        sum += 10 * plane.x + plane.y;
    }
    va_end(planes);
    return sum;
}
