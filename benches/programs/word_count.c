// Hash tables and trees: counts words in a chained table, and keeps them in a search tree.
#include <ctype.h>

#include "common.h"

typedef struct Entry { struct Entry *next, *left, *right; unsigned hash, count; char word[]; } Entry;
typedef struct { Entry **buckets, *root; size_t size, used; } Table;

static Entry *insert(Entry *root, Entry *entry) {
    if (!root)
        return entry;
    if (strcmp(entry->word, root->word) < 0)
        root->left = insert(root->left, entry);
    else
        root->right = insert(root->right, entry);
    return root;
}

static void grow(Table *table) {
    Entry **old = table->buckets;
    table->buckets = calloc(table->size * 2, sizeof *old);
    for (size_t i = 0; i < table->size; i++)
        for (Entry *entry = old[i], *next; entry; entry = next) {
            Entry **bucket = &table->buckets[entry->hash % (table->size * 2)];
            next = entry->next, entry->next = *bucket, *bucket = entry;
        }
    table->size *= 2;
    free(old);
}

static void count(Table *table, const char *word) {
    unsigned hash = 5381;
    for (const char *p = word; *p; p++)
        hash = hash * 33 + *p;
    Entry **bucket = &table->buckets[hash % table->size], *entry = *bucket;
    while (entry && (entry->hash != hash || strcmp(entry->word, word)))
        entry = entry->next;
    if (!entry) {
        entry = calloc(1, sizeof *entry + strlen(word) + 1);
        strcpy(entry->word, word);
        entry->hash = hash, entry->next = *bucket, *bucket = entry;
        table->root = insert(table->root, entry);
        if (++table->used > table->size)
            grow(table);
    }
    entry->count++;
}

static unsigned long digest(const Entry *entry, unsigned long sum) {
    return entry ? digest(entry->right, digest(entry->left, sum) * 31 + entry->count) : sum;
}

int main(int argc, char **argv) {
    vary_input(argc);
    enum { SIZE = 1 << 20 };
    char *text = calloc(SIZE + 1, 1), word[64];
    for (int i = 0; i < SIZE; i++)
        text[i] = i % 8 == 7 || next_random() % 6 == 0 ? " ,\n"[next_random() % 3] : "etaoET"[next_random() % 6];
    Table table = {calloc(16, sizeof(Entry *)), 0, 16, 0};
    unsigned long total = 0;
    for (int round = 0; round < 40; round++) {
        for (const char *p = text; *p;) {
            int length = 0;
            while (isalpha(*p) && length < 63)
                word[length++] = tolower(*p++);
            word[length] = 0;
            length ? count(&table, word) : (void)p++;
        }
        total += digest(table.root, 0);
    }
    printf("%zu %lu\n", table.used, total);
}
