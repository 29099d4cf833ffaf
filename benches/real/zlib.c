// Compresses and restores a corpus at three levels. The argument is its size in units of 20 kB.
#include "corpus.h"
#include "zlib.h"

int main(int argc, char **argv) {
    uLong size = 20000 * (argc > 1 ? atoi(argv[1]) : 100);
    unsigned char *data = corpus(size), *packed = malloc(compressBound(size)), *back = malloc(size);
    for (int level = 1; level <= 9; level += 4) {
        uLongf packed_size = compressBound(size), back_size = size;
        require(compress2(packed, &packed_size, data, size, level) == Z_OK, "compression");
        for (int round = 0; round < 3; round++)
            require(uncompress(back, &back_size, packed, packed_size) == Z_OK, "decompression");
        require(back_size == size && !memcmp(data, back, size), "the round trip");
        printf("level %d: %lu bytes, %08lx, %08lx\n", level, packed_size,
               crc32(0, packed, packed_size), adler32(1, back, size));
    }
}
