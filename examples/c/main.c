#include <stdio.h>

long gcd(long a, long b);

int main(void) {
    printf("%ld\n", gcd(1071, 462));
    return 0;
}
