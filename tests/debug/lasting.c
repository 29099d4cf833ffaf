int last(int count) {
    int unused, squares[count];
    for (int i = 0; i < count; i++)
        squares[i] = i * i;
    int found = squares[count - 1];
    found += count * found / 7;
    return found;
}

int main(void) { return last(4) - 14; }
