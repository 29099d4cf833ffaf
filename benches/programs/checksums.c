// Hashing and a cipher: CRC-32, FNV-1a, Adler-32, SipHash's rounds and XTEA.
#include "common.h"

static uint32_t table[256];

uint32_t crc32(const uint8_t *p, size_t n) {
    uint32_t crc = ~0u;
    while (n--)
        crc = table[(crc ^ *p++) & 255] ^ crc >> 8;
    return ~crc;
}

uint64_t fnv(const uint8_t *p, size_t n) {
    uint64_t hash = 0xcbf29ce484222325;
    for (size_t i = 0; i < n; i++)
        hash = (hash ^ p[i]) * 0x100000001b3;
    return hash;
}

uint32_t adler(const uint8_t *p, size_t n) {
    uint32_t a = 1, b = 0;
    for (size_t done = 0; done < n; done += 4096) {
        for (size_t i = done; i < done + 4096 && i < n; i++)
            a += p[i], b += a;
        a %= 65521, b %= 65521;
    }
    return b << 16 | a;
}

static uint64_t rotate(uint64_t x, int n) { return x << n | x >> (64 - n); }

static uint64_t little_endian(const uint8_t *p) {
    return (uint64_t)p[0] | (uint64_t)p[1] << 8 | (uint64_t)p[2] << 16 | (uint64_t)p[3] << 24 |
           (uint64_t)p[4] << 32 | (uint64_t)p[5] << 40 | (uint64_t)p[6] << 48 | (uint64_t)p[7] << 56;
}

static uint32_t big_endian(const uint8_t *p) { return (uint32_t)p[0] << 24 | p[1] << 16 | p[2] << 8 | p[3]; }

static void put_big_endian(uint8_t *p, uint32_t x) { p[0] = x >> 24, p[1] = x >> 16, p[2] = x >> 8, p[3] = x; }

uint64_t mix(const uint8_t *p, size_t n) {
    uint64_t v[4] = {1, 2, 3, 4};
    for (size_t i = 0; i + 8 <= n; i += 8) {
        uint64_t word = little_endian(p + i);
        v[3] ^= word;
        v[0] += v[1], v[1] = rotate(v[1], 13) ^ v[0], v[0] = rotate(v[0], 32);
        v[2] += v[3], v[3] = rotate(v[3], 16) ^ v[2];
        v[0] += v[3], v[3] = rotate(v[3], 21) ^ v[0];
        v[2] += v[1], v[1] = rotate(v[1], 17) ^ v[2], v[2] = rotate(v[2], 32);
        v[0] ^= word;
    }
    return v[0] ^ v[1] ^ v[2] ^ v[3];
}

void encipher(uint8_t *p, size_t n, const uint32_t key[4]) {
    for (; n >= 8; p += 8, n -= 8) {
        uint32_t a = big_endian(p), b = big_endian(p + 4), sum = 0;
        for (int round = 0; round < 4; round++) {
            a += ((b << 4 ^ b >> 5) + b) ^ (sum + key[sum & 3]);
            sum += 0x9e3779b9;
            b += ((a << 4 ^ a >> 5) + a) ^ (sum + key[sum >> 11 & 3]);
        }
        put_big_endian(p, a), put_big_endian(p + 4, b);
    }
}

int main(int argc, char **argv) {
    vary_input(argc);
    enum { SIZE = 1 << 16 };
    uint8_t *data = malloc(SIZE);
    for (int i = 0; i < 256; i++) {
        uint32_t c = i;
        for (int bit = 0; bit < 8; bit++)
            c = c & 1 ? 0xedb88320 ^ c >> 1 : c >> 1;
        table[i] = c;
    }
    for (int i = 0; i < SIZE; i++)
        data[i] = next_random();
    uint64_t total = 0;
    for (uint32_t round = 0; round < 2400; round++) {
        encipher(data, SIZE, (uint32_t[]){round, 2, 3, total});
        total += crc32(data, SIZE / 8) + fnv(data, SIZE / 4) + adler(data, SIZE / 2) + mix(data, SIZE);
    }
    printf("%llu\n", (unsigned long long)total);
}
