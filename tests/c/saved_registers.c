long toy_crowd(double *, long *, long, long, long, long, long, long, long, long);

#define EACH(X) X(0) X(1) X(2) X(3) X(4) X(5) X(6) X(7) X(8) X(9) X(10) X(11)
#define READ(i) double f##i = floats[i]; long n##i = integers[i];
#define WRITE(i) floats[i] = f##i; integers[i] = n##i;

void c_keep(double *floats, long *integers) {
    EACH(READ)
    integers[12] = toy_crowd(floats, integers, 1, 2, 3, 4, 5, 6, 7, 8);
    EACH(WRITE)
}
