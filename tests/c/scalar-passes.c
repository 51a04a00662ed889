// Switches, merged stores and loads at joins: each keeps its meaning, and takes its better form.
// passes: O2
#include <assert.h>
#include <string.h>
#define APART __attribute__((noinline))

// function: name
// check: .Lswitch
// forbid: switch %
APART const char *name(int kind) {
    switch (kind) {
    case 3: return "three";
    case 4: return "four";
    case 6: return "six";
    case 7: return "seven";
    }
    return "other";
}

// function: linear
// check: mul
// forbid: switch
APART int linear(unsigned char kind) {
    int weight = -1;
    switch (kind) {
    case 253: weight = 10; break;
    case 254: weight = 17; break;
    case 255: weight = 24; break;
    }
    return weight;
}

static int calls;
APART int count(void) { return ++calls; }

// function: separator
// check: switch
APART int separator(int c) { return c == ' ' || c == '\t' || c == '\r' || c == ',' ? count() : 0; }

// function: put_big_endian
// check: bswap
// forbid: i8
APART void put_big_endian(unsigned char *p, unsigned long v) {
    p[0] = v >> 32, p[1] = v >> 24, p[2] = v >> 16, p[3] = v >> 8;
}

struct record { long a, b; short c; char d, e; };

// function: clear
// check: i8x16
// check: i32 50462977
APART void clear(struct record *r) { r->e = 3, r->a = 0, r->c = 0x101, r->b = 0, r->d = 2; }

// A store between two others may be to the same bytes.
APART void interleaved(char *p, char *q) { p[0] = 1, *q = 7, p[1] = 2; }

// function: one_store
// check: select
// forbid: branch
APART void one_store(int *p, int a, int b) {
    if (a > 9) *p = a; else *p = b;
}

// function: rejoin
// check: call @count
// check: load
// check: jump
APART int rejoin(int *p) {
    if (*p > 1) count();
    return *p;
}

// function: both
// forbid: and
APART int both(int a, int b) { return (a > 3) & (b < 7) ? count() : 0; }

// function: merge
// check: select
// check: store
APART void merge(int *out, const int *a, const int *b, int count) {
    for (int i = 0, j = 0, k = 0; k < count;)
        if (a[i] <= b[j]) out[k++] = a[i++]; else out[k++] = b[j++];
}

// function: around_zero
// check: .Lswitch
APART int around_zero(signed char tag) {
    switch (tag) {
    case -3: return 5;
    case -1: return 9;
    case 0: return 2;
    case 2: return 77;
    }
    return 1;
}

// function: field
// forbid: cmp
APART int field(struct record *r) { return r->c + (&r->b ? 1 : 2); }

struct pair { long first, second; };

// function: shift_down
// forbid: copy
APART void shift_down(long *words) { words[2]++, memmove(words, words + 1, sizeof(struct pair)); }

// function: copy_bytes
// check: copy no_alias %
APART void copy_bytes(char *to, const char *from) { memcpy(to, from, 16); }

// function: nearest
// forbid: branch
APART int nearest(int a, int b, int c) {
    if (a <= b && a <= c) return 1;
    if (b > c) return 3;
    return 2;
}

struct node { struct node *low, *high; int key; };

// function: descend
// check: ptradd
// forbid: branch
APART struct node *descend(struct node *node, int key) { return key < node->key ? node->low : node->high; }

int main(void) {
    assert(nearest(1, 1, 2) == 1 && nearest(2, 1, 3) == 2 && nearest(2, 3, 1) == 3 && nearest(3, 2, 1) == 3);
    struct node node = {&node, 0, 5};
    assert(descend(&node, 4) == &node && !descend(&node, 5));
    int merged[4];
    merge(merged, (int[]){1, 4, 9}, (int[]){2, 3, 9}, 4);
    assert(!memcmp(merged, (int[]){1, 2, 3, 4}, sizeof merged));
    for (int tag = -4; tag <= 3; tag++) assert(around_zero(tag) == "\1\5\1\11\2\1M\1"[tag + 4]);
    long words[] = {1, 2, 3};
    shift_down(words);
    assert(words[0] == 2 && words[1] == 4 && field(&(struct record){.c = 4}) == 5);
    const char *names[] = {"other", "three", "four", "other", "six", "seven", "other"};
    for (int kind = 2; kind <= 8; kind++) assert(!strcmp(name(kind), names[kind - 2]));
    assert(linear(0) == -1 && linear(252) == -1 && linear(253) == 10 && linear(255) == 24);
    for (int c = -300; c < 300; c++) separator(c);
    assert(calls == 4);
    unsigned char bytes[4];
    put_big_endian(bytes, 0x010203040506);
    assert(!memcmp(bytes, "\2\3\4\5", 4));
    struct record record = {9, 9, 9, 9, 9};
    clear(&record);
    assert(!record.a && !record.b && record.c == 0x101 && record.d == 2 && record.e == 3);
    interleaved((char *)bytes, (char *)bytes);
    assert(bytes[0] == 7 && bytes[1] == 2);
    int stored;
    one_store(&stored, 10, 1);
    assert(stored == 10);
    one_store(&stored, 9, 1);
    assert(rejoin(&stored) == 1 && rejoin(&calls) == 5);
    assert(both(4, 6) == 6 && !both(3, 6) && !both(4, 7));
}
