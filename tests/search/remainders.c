// The paper's Figure 1, and ten variations. In each, the remainder merges with the quotient.
unsigned char figure_1(unsigned v) { return ((v / 10) << 4) + v % 10; }
unsigned whole(unsigned v) { return v / 10 * 16 + v % 10; }
unsigned swapped(unsigned v) { return v % 10 + ((v / 10) << 4); }
unsigned long wide(unsigned long v) { return ((v / 100) << 8) + v % 100; }
int with_sign(int v) { return v / 10 * 16 + v % 10; }
unsigned minutes(unsigned v) { return v / 60 * 100 + v % 60; }
unsigned digit_sum(unsigned v) { return v / 10 + v % 10; }
unsigned subtracted(unsigned v) { return v / 7 * 3 - v % 7; }
unsigned with_offset(unsigned v, unsigned base) { return base + v / 12 * 5 + v % 12; }
long week_days(long days) { return days / 5 * 7 + days % 5; }
unsigned pixel(unsigned i, unsigned start) { return start + i % 24 + (i / 24 << 5) + 3; }
