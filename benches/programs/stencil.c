// Dense float loops: Jacobi relaxation, a matrix-vector product and an axpy.
#include "common.h"

enum { N = 200 };
static double grid[N][N], next[N][N];

static void relax(void) {
    for (int i = 1; i < N - 1; i++)
        for (int j = 1; j < N - 1; j++)
            next[i][j] = 0.25 * (grid[i - 1][j] + grid[i + 1][j] + grid[i][j - 1] + grid[i][j + 1]);
    for (int i = 1; i < N - 1; i++)
        for (int j = 1; j < N - 1; j++)
            grid[i][j] = next[i][j];
}

void axpy(int n, float a, const float *x, float *y) {
    for (int i = 0; i < n; i++)
        y[i] += a * x[i];
}

void multiply(int n, const float *a, const float *b, float *c) {
    for (int i = 0; i < n; i++)
        for (int k = 0; k < n; k++)
            for (int j = 0; j < n; j++)
                c[i * n + j] += a[i * n + k] * b[k * n + j];
}

int main(int argc, char **argv) {
    vary_input(argc);
    int n = 127 + (argc > 0);
    for (int i = 0; i < N; i++)
        grid[0][i] = grid[i][0] = next_random() % 100;
    for (int step = 0; step < 4000; step++)
        relax();
    float *a = malloc(n * n * sizeof *a), *b = malloc(n * n * sizeof *b), *c = calloc(n * n, sizeof *c);
    for (int i = 0; i < n * n; i++)
        a[i] = next_random() % 8, b[i] = next_random() % 4;
    for (int step = 0; step < 150; step++)
        multiply(n, a, b, c);
    for (int step = 0; step < 20000; step++)
        axpy(n * n, 0.5f, a, c);
    printf("%.6f %.1f\n", grid[N / 4][N / 4], c[n + 1]);
}
