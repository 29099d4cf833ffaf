// Small structs by value and dense floats: 4 by 4 matrices, quaternions and an 8 by 8 cosine transform.
#pragma STDC FP_CONTRACT OFF
#include <math.h>

#include "common.h"

typedef struct { float x, y, z, w; } Vector;
typedef struct { float m[4][4]; } Matrix;

static Matrix product(Matrix a, Matrix b) {
    Matrix c;
    for (int i = 0; i < 4; i++)
        for (int j = 0; j < 4; j++) {
            c.m[i][j] = 0;
            for (int k = 0; k < 4; k++)
                c.m[i][j] += a.m[i][k] * b.m[k][j];
        }
    return c;
}

static Vector turned(Vector p, Vector q) {
    return (Vector){p.w * q.x + p.x * q.w + p.y * q.z - p.z * q.y, p.w * q.y - p.x * q.z + p.y * q.w + p.z * q.x,
                    p.w * q.z + p.x * q.y - p.y * q.x + p.z * q.w, p.w * q.w - p.x * q.x - p.y * q.y - p.z * q.z};
}

void project(const Matrix *by, const Vector *in, Vector *out, int count) {
    for (int i = 0; i < count; i++) {
        Vector v = in[i];
        float row[4];
        for (int j = 0; j < 4; j++)
            row[j] = v.x * by->m[0][j] + v.y * by->m[1][j] + v.z * by->m[2][j] + v.w * by->m[3][j];
        out[i] = (Vector){row[0], row[1], row[2], row[3]};
    }
}

static float cosines[8][8];

void transform_block(const uint8_t *pixels, int stride, int16_t *out) {
    float rows[8][8];
    for (int y = 0; y < 8; y++)
        for (int u = 0; u < 8; u++) {
            float sum = 0;
            for (int x = 0; x < 8; x++)
                sum += (pixels[y * stride + x] - 128) * cosines[u][x];
            rows[y][u] = sum;
        }
    for (int v = 0; v < 8; v++)
        for (int u = 0; u < 8; u++) {
            float sum = 0;
            for (int y = 0; y < 8; y++)
                sum += rows[y][u] * cosines[v][y];
            out[v * 8 + u] = sum / 4;
        }
}

int main(int argc, char **argv) {
    enum { POINTS = 1000, SIDE = 256 };
    static Vector points[POINTS], moved[POINTS];
    static uint8_t image[SIDE * SIDE];
    vary_input(argc);
    for (int i = 0; i < POINTS; i++)
        points[i] = (Vector){next_random() % 100, next_random() % 100, next_random() % 100, 1};
    for (int i = 0; i < SIDE * SIDE; i++)
        image[i] = next_random(), cosines[i / 8 % 8][i % 8] = cos((2 * (i % 8) + 1) * (i / 8 % 8) * M_PI / 16);
    Matrix step = {{{0.8f, 0.6f}, {-0.6f, 0.8f}, {0, 0, 1}, {0, 0, 0.01f, 1}}}, view = step;
    Vector spin = {0, 0, 0, 1}, nudge = {0.6f, 0, 0, 0.8f};
    double total = 0;
    for (int round = 0; round < 40000; round++) {
        for (int i = 0; i < 100; i++)
            view = product(i ? view : step, step), spin = turned(spin, nudge);
        project(&view, points, moved, POINTS);
        int16_t block[64];
        for (int i = 0; i < 8; i++)
            transform_block(image + (round + i) % 31 * 8 * (SIDE + 1), SIDE, block), total += block[i];
        total += moved[round % POINTS].x + spin.w;
    }
    printf("%.2f\n", total);
}
