// Byte and pixel loops: blending, grey levels, sums of differences, a threshold and a histogram.
#include "common.h"

enum { COUNT = 1 << 16 };
typedef struct { uint8_t r, g, b, a; } Pixel;

void blend(uint8_t *out, const uint8_t *a, const uint8_t *b, int weight, size_t n) {
    for (size_t i = 0; i < n; i++)
        out[i] = (a[i] * weight + b[i] * (256 - weight)) >> 8;
}

void brighten(uint8_t *p, int by, int n) {
    for (int i = 0; i < n; i++) {
        int v = p[i] + by;
        p[i] = v > 255 ? 255 : v;
    }
}

void grey(uint8_t *out, const Pixel *in, int n) {
    for (int i = 0; i < n; i++)
        out[i] = (77 * in[i].r + 150 * in[i].g + 29 * in[i].b) >> 8;
}

unsigned difference(const uint8_t *a, const uint8_t *b, int n) {
    unsigned sum = 0;
    for (int i = 0; i < n; i++)
        sum += abs(a[i] - b[i]);
    return sum;
}

int count_above(const uint8_t *p, int n, uint8_t level) {
    int count = 0;
    for (int i = 0; i < n; i++)
        if (p[i] > level)
            count++;
    return count;
}

int main(int argc, char **argv) {
    vary_input(argc);
    uint8_t *a = malloc(COUNT), *b = malloc(COUNT), *c = malloc(COUNT);
    Pixel *image = malloc(COUNT * sizeof *image);
    for (int i = 0; i < COUNT; i++)
        a[i] = next_random(), image[i] = (Pixel){next_random(), next_random(), next_random(), 255};
    unsigned total = 0, histogram[256] = {0};
    for (int frame = 0; frame < 1500; frame++) {
        grey(b, image, COUNT);
        blend(c, a, b, frame & 255, COUNT);
        brighten(c, frame % 40, COUNT);
        total += difference(a, c, COUNT) + count_above(c, COUNT, frame);
        for (int i = 0; i < COUNT; i += 4)
            histogram[c[i]]++;
    }
    printf("%u %u\n", total, histogram[128]);
}
