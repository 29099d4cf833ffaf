// Compression: move-to-front, then a prefix code, through a buffer of bits and back.
#include "common.h"

typedef struct { uint8_t *at; uint64_t bits; int count; } Bits;

static void put(Bits *out, uint32_t code, int length) {
    out->bits |= (uint64_t)code << out->count;
    for (out->count += length; out->count >= 8; out->count -= 8)
        *out->at++ = out->bits, out->bits >>= 8;
}

static uint32_t look(Bits *in, int length) {
    while (in->count < length)
        in->bits |= (uint64_t)*in->at++ << in->count, in->count += 8;
    return in->bits & ((1u << length) - 1);
}

static void to_front(uint8_t *order, int place) {
    uint8_t moved = order[place];
    for (; place > 0; place--)
        order[place] = order[place - 1];
    order[0] = moved;
}

size_t pack(const uint8_t *in, size_t n, uint8_t *packed) {
    uint8_t order[256];
    Bits out = {packed};
    for (int i = 0; i < 256; i++)
        order[i] = i;
    for (size_t i = 0; i < n; i++) {
        int place = 0;
        while (order[place] != in[i])
            place++;
        to_front(order, place);
        int width = 31 - __builtin_clz(place + 1);
        put(&out, 1 << width, width + 1), put(&out, place + 1 - (1 << width), width);
    }
    put(&out, 0, 24);
    return out.at - packed;
}

void unpack(uint8_t *packed, uint8_t *out, size_t n) {
    uint8_t order[256];
    Bits in = {packed};
    for (int i = 0; i < 256; i++)
        order[i] = i;
    while (n--) {
        int width = __builtin_ctz(look(&in, 17)), length = 2 * width + 1;
        to_front(order, (look(&in, length) >> (width + 1)) + (1 << width) - 1);
        in.bits >>= length, in.count -= length;
        *out++ = order[0];
    }
}

int main(int argc, char **argv) {
    vary_input(argc);
    enum { SIZE = 1 << 18 };
    static uint8_t data[SIZE], packed[3 * SIZE], again[SIZE];
    size_t total = 0;
    for (int round = 0; round < 25; round++) {
        for (int i = 0; i < SIZE; i++)
            data[i] = i && next_random() % 3 ? data[i - 1] : next_random() % (4 + 2 * round);
        total += pack(data, SIZE, packed);
        unpack(packed, again, SIZE);
        total += memcmp(data, again, SIZE) != 0;
    }
    printf("%zu\n", total);
}
