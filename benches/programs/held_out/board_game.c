// A search with pruning: Connect Four, with a table of positions and moves sorted by `qsort`.
#include "../common.h"

enum { WIDTH = 7, HEIGHT = 6, ENTRIES = 1 << 16, WON = 100000 };
typedef struct { int column, promise; } Move;
static signed char cells[WIDTH][HEIGHT], heights[WIDTH];
static uint64_t salts[WIDTH][HEIGHT][2], position;
static struct { uint64_t position; int column; } table[ENTRIES];
static long visited;

static int run(int x, int y, int dx, int dy, int side) {
    int length = 0;
    for (x += dx, y += dy; x >= 0 && x < WIDTH && y >= 0 && y < HEIGHT && cells[x][y] == side; x += dx, y += dy)
        length++;
    return length;
}

static int line_through(int x, int y, int side) {
    static const int directions[4][2] = {{1, 0}, {0, 1}, {1, 1}, {1, -1}};
    int longest = 0;
    for (int i = 0; i < 4; i++) {
        int dx = directions[i][0], dy = directions[i][1], length = 1 + run(x, y, dx, dy, side) + run(x, y, -dx, -dy, side);
        if (length > longest)
            longest = length;
    }
    return longest;
}

static int evaluate(int side) {
    int score = 0;
    for (int x = 0; x < WIDTH; x++)
        for (int y = 0; y < heights[x]; y++)
            score += cells[x][y] * (8 - abs(x - 3) * 2 - abs(y - 2));
    return side * score;
}

static int by_promise(const void *a, const void *b) {
    const Move *x = a, *y = b;
    return x->promise != y->promise ? y->promise - x->promise : x->column - y->column;
}

static void place(int x, int side) { position ^= salts[x][heights[x]][side > 0], cells[x][heights[x]++] = side; }
static void lift(int x, int side) { cells[x][--heights[x]] = 0, position ^= salts[x][heights[x]][side > 0]; }

static int search(int depth, int side, int alpha, int beta) {
    visited++;
    if (depth == 0)
        return evaluate(side);
    Move moves[WIDTH];
    int count = 0, entry = position % ENTRIES;
    for (int x = 0; x < WIDTH; x++)
        if (heights[x] < HEIGHT) {
            int length = line_through(x, heights[x], side);
            if (length >= 4)
                return WON + depth;
            moves[count++] = (Move){x, length + 10 * (table[entry].position == position && table[entry].column == x)};
        }
    if (depth > 2)
        qsort(moves, count, sizeof *moves, by_promise);
    for (int i = 0; i < count && alpha < beta; i++) {
        place(moves[i].column, side);
        int score = -search(depth - 1, -side, -beta, -alpha);
        lift(moves[i].column, side);
        if (score > alpha)
            alpha = score, table[entry].position = position, table[entry].column = moves[i].column;
    }
    return count ? alpha : 0;
}

int main(int argc, char **argv) {
    vary_input(argc);
    for (int i = 0; i < WIDTH * HEIGHT * 2; i++)
        salts[i % WIDTH][i / WIDTH % HEIGHT][i / (WIDTH * HEIGHT)] = (uint64_t)next_random() << 31 | next_random();
    long total = 0;
    for (int game = 0; game < 70; game++) {
        memset(cells, 0, sizeof cells), memset(heights, 0, sizeof heights), position = 0;
        for (int turn = 0; turn < 6; turn++)
            place(next_random() % WIDTH, turn % 2 ? -1 : 1);
        total += search(8, 1, -2 * WON, 2 * WON);
    }
    printf("%ld %ld\n", total, visited);
}
