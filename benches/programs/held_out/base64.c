// Byte loops: Base64 both ways, run-length coding and UTF-8 decoding.
#include "../common.h"

static const char alphabet[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

size_t encode(const uint8_t *in, size_t size, char *out) {
    char *start = out;
    for (size_t i = 0; i + 2 < size; i += 3) {
        uint32_t group = in[i] << 16 | in[i + 1] << 8 | in[i + 2];
        for (int shift = 18; shift >= 0; shift -= 6)
            *out++ = alphabet[group >> shift & 63];
    }
    return out - start;
}

size_t decode(const char *in, size_t size, uint8_t *out) {
    signed char values[256];
    memset(values, -1, sizeof values);
    for (int i = 0; i < 64; i++)
        values[(uint8_t)alphabet[i]] = i;
    size_t made = 0;
    uint32_t group = 0;
    for (size_t i = 0, bits = 0; i < size; i++) {
        int value = values[(uint8_t)in[i]];
        if (value < 0)
            continue;
        group = group << 6 | value, bits += 6;
        if (bits >= 8)
            out[made++] = group >> (bits -= 8);
    }
    return made;
}

size_t pack_runs(const uint8_t *in, size_t size, uint8_t *out) {
    size_t made = 0;
    for (size_t i = 0, run; i < size; i += run) {
        for (run = 1; i + run < size && run < 255 && in[i + run] == in[i];)
            run++;
        out[made++] = run, out[made++] = in[i];
    }
    return made;
}

uint32_t sum_code_points(const uint8_t *text, size_t size) {
    uint32_t sum = 0;
    for (size_t i = 0; i < size;) {
        uint32_t point = text[i++];
        int more = point >= 0xf0 ? 3 : point >= 0xe0 ? 2 : point >= 0xc0;
        if (more)
            point &= 0x3f >> more;
        while (more-- && i < size && (text[i] & 0xc0) == 0x80)
            point = point << 6 | (text[i++] & 0x3f);
        sum += point;
    }
    return sum;
}

int main(int argc, char **argv) {
    enum { SIZE = 300000 };
    static uint8_t data[SIZE], back[2 * SIZE];
    static char text[2 * SIZE];
    vary_input(argc);
    for (int i = 0; i < SIZE; i++)
        data[i] = i && next_random() % 4 ? data[i - 1] : next_random() % 16 ? 32 + next_random() % 90 : next_random();
    size_t total = 0;
    for (int round = 0; round < 100; round++) {
        total += decode(text, encode(data, SIZE, text), back);
        total += sum_code_points(back, SIZE) + pack_runs(data, SIZE, back);
        data[round] = total;
    }
    printf("%zu\n", total);
}
