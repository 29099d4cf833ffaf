CFLAGS = -O2 -g

main: main.o gcd.o
