// Hashing and ciphers: XTEA, RC4, a multiplicative hash of words and FNV.
#include "../common.h"

static void xtea(uint32_t block[2], const uint32_t key[4]) {
    uint32_t a = block[0], b = block[1], sum = 0;
    for (int round = 0; round < 32; round++) {
        a += ((b << 4 ^ b >> 5) + b) ^ (sum + key[sum & 3]);
        sum += 0x9e3779b9;
        b += ((a << 4 ^ a >> 5) + a) ^ (sum + key[sum >> 11 & 3]);
    }
    block[0] = a, block[1] = b;
}

typedef struct { uint8_t box[256], i, j; } Stream;

void start_stream(Stream *stream, const uint8_t *key, int length) {
    for (int i = 0; i < 256; i++)
        stream->box[i] = i;
    for (int i = 0, j = 0; i < 256; i++) {
        uint8_t old = stream->box[i];
        j = (j + old + key[i % length]) & 255;
        stream->box[i] = stream->box[j], stream->box[j] = old;
    }
    stream->i = stream->j = 0;
}

void mask(Stream *stream, uint8_t *data, size_t size) {
    while (size--) {
        uint8_t a = stream->box[++stream->i], b = stream->box[stream->j += a];
        stream->box[stream->i] = b, stream->box[stream->j] = a;
        *data++ ^= stream->box[(uint8_t)(a + b)];
    }
}

static uint32_t little_endian(const uint8_t *p) { return p[0] | p[1] << 8 | p[2] << 16 | (uint32_t)p[3] << 24; }
static uint32_t rotated(uint32_t x, int by) { return x << by | x >> (32 - by); }

uint32_t hash_words(const uint8_t *data, size_t size) {
    uint32_t lanes[4] = {1, 2, 3, 4};
    for (size_t i = 0; i + 16 <= size; i += 16)
        for (int lane = 0; lane < 4; lane++)
            lanes[lane] = rotated(lanes[lane] + little_endian(data + i + 4 * lane) * 2246822519u, 13) * 2654435761u;
    return rotated(lanes[0], 1) + rotated(lanes[1], 7) + rotated(lanes[2], 12) + rotated(lanes[3], 18);
}

uint64_t fnv(const uint8_t *data, size_t size) {
    uint64_t hash = 14695981039346656037u;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ data[i]) * 1099511628211;
    return hash;
}

int main(int argc, char **argv) {
    enum { SIZE = 1 << 14 };
    static union { uint8_t bytes[SIZE]; uint32_t words[SIZE / 4]; } data;
    vary_input(argc);
    uint32_t key[4] = {next_random(), next_random(), next_random(), next_random()};
    uint64_t total = 0;
    for (int round = 0; round < 1300; round++) {
        Stream stream;
        start_stream(&stream, (uint8_t *)key, 13 + round % 4);
        mask(&stream, data.bytes, SIZE);
        for (int i = 0; i < SIZE / 16; i += 2)
            xtea(data.words + i, key);
        for (int i = 0; i < 8; i++)
            key[i % 4] += hash_words(data.bytes + i, SIZE - i);
        total += fnv(data.bytes, SIZE);
    }
    printf("%llu\n", (unsigned long long)total);
}
