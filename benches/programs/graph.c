// Graphs: breadth-first search over a grid, union-find, and all shortest paths.
#include "common.h"

enum { SIDE = 300, NODES = 160 };
typedef struct { short x, y; } Point;

static char walls[SIDE][SIDE];
static int distance[SIDE][SIDE], parents[SIDE * SIDE], paths[NODES][NODES];

int flood(Point start) {
    static Point queue[SIDE * SIDE];
    static const int dx[] = {1, -1, 0, 0}, dy[] = {0, 0, 1, -1};
    int head = 0, tail = 0;
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            distance[y][x] = -1;
    queue[tail++] = start, distance[start.y][start.x] = 0;
    while (head < tail) {
        Point at = queue[head++];
        for (int way = 0; way < 4; way++) {
            int x = at.x + dx[way], y = at.y + dy[way];
            if (x < 0 || y < 0 || x >= SIDE || y >= SIDE || walls[y][x] || distance[y][x] >= 0)
                continue;
            distance[y][x] = distance[at.y][at.x] + 1, queue[tail++] = (Point){x, y};
        }
    }
    return tail;
}

static int find(int node) { return parents[node] == node ? node : (parents[node] = find(parents[node])); }

int components(void) {
    int count = SIDE * SIDE;
    for (int i = 0; i < count; i++)
        parents[i] = i;
    for (int i = 0; i < SIDE * SIDE / 2; i++) {
        int a = find(next_random() % (SIDE * SIDE)), b = find(next_random() % (SIDE * SIDE));
        if (a != b)
            parents[a] = b, count--;
    }
    return count;
}

int all_paths(int n) {
    for (int i = 0; i < n; i++)
        for (int j = 0; j < n; j++)
            paths[i][j] = next_random() % 1000 + 1;
    for (int k = 0; k < n; k++)
        for (int i = 0; i < n; i++)
            for (int j = 0; j < n; j++) {
                int through = paths[i][k] + paths[k][j];
                paths[i][j] = through < paths[i][j] ? through : paths[i][j];
            }
    return paths[1][n - 1];
}

int main(int argc, char **argv) {
    vary_input(argc);
    long total = 0;
    for (int round = 0; round < 60; round++) {
        for (int i = 0; i < SIDE * SIDE; i++)
            walls[i / SIDE][i % SIDE] = next_random() % 5 == 0;
        total += flood((Point){SIDE / 2, round}) + components() + all_paths(NODES);
    }
    printf("%ld\n", total);
}
