// Small structs by value: particles that bounce in a box, and complex numbers.
#include <math.h>

#include "common.h"

typedef struct { double x, y; } Vec2;
typedef struct { float x, y, z, w; } Vec4;
typedef struct { Vec4 at, speed; } Particle;

static Vec4 add(Vec4 a, Vec4 b) { return (Vec4){a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w}; }
static Vec4 scale(Vec4 a, float by) { return (Vec4){a.x * by, a.y * by, a.z * by, a.w * by}; }
static float dot(Vec4 a, Vec4 b) { return a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w; }
static Vec2 times(Vec2 a, Vec2 b) { return (Vec2){a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; }
static Vec2 plus(Vec2 a, Vec2 b) { return (Vec2){a.x + b.x, a.y + b.y}; }

void advance(Particle *all, int n, Vec4 gravity, float dt) {
    for (Particle *p = all; p < all + n; p++) {
        p->speed = add(scale(p->speed, 0.999f), scale(gravity, dt));
        p->at = add(p->at, scale(p->speed, dt));
        if (p->at.y < 0)
            p->at.y = -p->at.y, p->speed.y = -p->speed.y;
    }
}

int escape_time(Vec2 c) {
    Vec2 z = {0, 0};
    int steps = 0;
    while (steps < 200 && z.x * z.x + z.y * z.y < 4)
        z = plus(times(z, z), c), steps++;
    return steps;
}

int main(int argc, char **argv) {
    vary_input(argc);
    enum { COUNT = 1000 };
    static Particle all[COUNT];
    for (int i = 0; i < COUNT; i++)
        all[i] = (Particle){{i, next_random() % 100, 0, 1}, {1, 0, next_random() % 5, 0}};
    for (int step = 0; step < 80000; step++)
        advance(all, COUNT, (Vec4){0.1f, -9.8f, 0.1f, 0.1f}, 0.01f);
    double energy = 0;
    for (int i = 0; i < COUNT; i++)
        energy += sqrt(dot(all[i].speed, all[i].speed));
    long steps = 0;
    for (int y = 0; y < 600; y++)
        for (int x = 0; x < 600; x++)
            steps += escape_time((Vec2){x / 240.0 - 2, y / 300.0 - 1});
    printf("%.1f %ld\n", energy, steps);
}
