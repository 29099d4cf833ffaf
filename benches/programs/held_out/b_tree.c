// Trees: a B-tree of integers, and a trie of their digits.
#include "../common.h"

enum { ORDER = 8 };
typedef struct Node { int count, is_leaf, keys[2 * ORDER - 1]; struct Node *children[2 * ORDER]; } Node;
typedef struct Trie { struct Trie *next[10]; int hits; } Trie;

static Node *new_node(int is_leaf) {
    Node *node = calloc(1, sizeof *node);
    node->is_leaf = is_leaf;
    return node;
}

static void split(Node *parent, int place) {
    Node *left = parent->children[place], *right = new_node(left->is_leaf);
    left->count = right->count = ORDER - 1;
    for (int i = 0; i < ORDER - 1; i++)
        right->keys[i] = left->keys[i + ORDER];
    for (int i = 0; i < ORDER && !left->is_leaf; i++)
        right->children[i] = left->children[i + ORDER];
    for (int i = parent->count++; i > place; i--)
        parent->children[i + 1] = parent->children[i], parent->keys[i] = parent->keys[i - 1];
    parent->children[place + 1] = right, parent->keys[place] = left->keys[ORDER - 1];
}

static int place_of(const Node *node, int key) {
    int place = 0;
    while (place < node->count && node->keys[place] < key)
        place++;
    return place;
}

static Node *insert(Node *root, int key) {
    if (root->count == 2 * ORDER - 1) {
        Node *top = new_node(0);
        top->children[0] = root;
        split(root = top, 0);
    }
    Node *node = root;
    while (!node->is_leaf) {
        int place = place_of(node, key);
        if (node->children[place]->count == 2 * ORDER - 1) {
            split(node, place);
            place += key > node->keys[place];
        }
        node = node->children[place];
    }
    int i = node->count++;
    for (; i > 0 && node->keys[i - 1] > key; i--)
        node->keys[i] = node->keys[i - 1];
    node->keys[i] = key;
    return root;
}

static int contains(const Node *node, int key) {
    int place = place_of(node, key);
    if (place < node->count && node->keys[place] == key)
        return 1;
    return !node->is_leaf && contains(node->children[place], key);
}

static int visit(Trie *trie, unsigned key) {
    for (; key; key /= 10) {
        Trie **slot = &trie->next[key % 10];
        trie = *slot ? *slot : (*slot = calloc(1, sizeof *trie));
    }
    return trie->hits++;
}

int main(int argc, char **argv) {
    vary_input(argc);
    Node *root = new_node(1);
    Trie trie = {0};
    long found = 0, hits = 0;
    for (int i = 0; i < 2000000; i++) {
        int key = next_random() % 200000;
        if (i % 32 == 0)
            root = insert(root, key);
        found += contains(root, key);
        hits += visit(&trie, key % 5000);
    }
    printf("%ld %ld\n", found, hits);
}
