// Dense float loops with reductions: LU decomposition, a spectral norm and a filter.
#include <math.h>

#include "common.h"

void decompose(int n, double **rows) {
    for (int k = 0; k < n; k++) {
        int pivot = k;
        for (int i = k + 1; i < n; i++)
            if (fabs(rows[i][k]) > fabs(rows[pivot][k]))
                pivot = i;
        double *top = rows[pivot];
        rows[pivot] = rows[k], rows[k] = top;
        for (int i = k + 1; i < n; i++) {
            double *row = rows[i], factor = row[k] /= top[k];
            for (int j = k + 1; j < n; j++)
                row[j] -= factor * top[j];
        }
    }
}

static double entry(int i, int j) { return 1.0 / ((i + j) * (i + j + 1) / 2 + i + 1); }

void apply(int n, const double *in, double *out, int is_transposed) {
    for (int i = 0; i < n; i++) {
        out[i] = 0;
        for (int j = 0; j < n; j++)
            out[i] += (is_transposed ? entry(j, i) : entry(i, j)) * in[j];
    }
}

void filter(const short *in, short *out, int n, const short *taps, int count) {
    for (int i = 0; i + count <= n; i++) {
        int sum = 0;
        for (int k = 0; k < count; k++)
            sum += in[i + k] * taps[k];
        out[i] = sum >> 12;
    }
}

int main(int argc, char **argv) {
    vary_input(argc);
    enum { N = 250, LONG = 1000, SAMPLES = 8192 };
    static double cells[N][N], *rows[N], u[LONG], v[LONG];
    static short in[SAMPLES], out[SAMPLES], taps[64];
    for (int round = 0; round < 60; round++) {
        for (int i = 0; i < N; i++)
            for (int j = 0; j < N; j++)
                (rows[i] = cells[i])[j] = next_random() % 1000 / 100.0;
        decompose(N, rows);
    }
    for (int i = 0; i < LONG; i++)
        u[i] = 1;
    for (int round = 0; round < 30; round++)
        apply(LONG, u, v, 0), apply(LONG, v, u, argc > 0);
    for (int i = 0; i < SAMPLES; i++)
        in[i] = next_random() % 2048, taps[i % 64] = next_random() % 128;
    for (int round = 0; round < 700; round++)
        filter(in, out, SAMPLES, taps, 63 + (argc > 0)), in[round] = out[round];
    printf("%.6f %.6g %d\n", rows[N - 1][N - 1], u[0], out[100]);
}
