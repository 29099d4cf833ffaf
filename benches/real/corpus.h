// Seeded data for the compressors: prose, then records, then noise.
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static uint64_t corpus_state;

static uint32_t corpus_random(void) {
    corpus_state = corpus_state * 6364136223846793005u + 1442695040888963407u;
    return corpus_state >> 33;
}

static unsigned char *corpus(size_t size) {
    static char words[4096][12];
    corpus_state = size;
    for (int word = 0; word < 4096; word++)
        for (int length = 2 + corpus_random() % 9; length-- > 0;)
            words[word][length] = "eeettaaoinshrdlucmfwypvbgk"[corpus_random() % 26];
    char *data = malloc(size + 64);
    size_t at = 0;
    while (at < size / 2) {
        uint32_t range = 1 + corpus_random() % 4096;
        const char *word = words[corpus_random() % range];
        at += sprintf(data + at, corpus_random() % 12 ? "%s " : "%s.\n", word);
    }
    for (uint32_t row = 0; at < size - size / 16; row++, at += 16) {
        uint32_t record[4] = {row, row / 7 * 1000};
        record[2] = corpus_random() % 50;
        memcpy(data + at, record, 16);
    }
    while (at < size)
        data[at++] = corpus_random();
    return (unsigned char *)data;
}

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "%s failed\n", what);
        exit(1);
    }
}
