// zstd as one unit. Compresses and restores a corpus at five levels, each with its own strategy.
// The argument is its size in units of 40 kB.
#define XXH_PRIVATE_API
#define XXH_INLINE_ALL
#include "common/debug.c"
#include "common/entropy_common.c"
#include "common/error_private.c"
#include "common/fse_decompress.c"
#include "common/zstd_common.c"
#include "compress/fse_compress.c"
#include "compress/hist.c"
#include "compress/huf_compress.c"
#include "compress/zstd_compress.c"
#include "compress/zstd_compress_literals.c"
#include "compress/zstd_compress_sequences.c"
#include "compress/zstd_compress_superblock.c"
#include "compress/zstd_double_fast.c"
#include "compress/zstd_fast.c"
#include "compress/zstd_lazy.c"
#include "compress/zstd_ldm.c"
#include "compress/zstd_opt.c"
#include "compress/zstd_preSplit.c"
#include "decompress/huf_decompress.c"
#include "decompress/zstd_ddict.c"
#include "decompress/zstd_decompress.c"
#include "decompress/zstd_decompress_block.c"

#include "corpus.h"

int main(int argc, char **argv) {
    size_t whole = 40000 * (argc > 1 ? atoi(argv[1]) : 100), room = ZSTD_compressBound(whole);
    unsigned char *data = corpus(whole), *packed = malloc(room), *back = malloc(whole);
    static const int levels[] = {1, 3, 5, 9, 17};
    for (int index = 0; index < 5; index++) {
        size_t size = levels[index] > 9 ? whole / 8 : whole;
        size_t packed_size = ZSTD_compress(packed, room, data, size, levels[index]);
        require(!ZSTD_isError(packed_size), "compression");
        for (int round = 0; round < 4; round++)
            require(ZSTD_decompress(back, size, packed, packed_size) == size, "decompression");
        require(!memcmp(data, back, size), "the round trip");
        printf("level %d: %zu bytes, %016llx\n", levels[index], packed_size,
               (unsigned long long)XXH64(packed, packed_size, 0));
    }
}
