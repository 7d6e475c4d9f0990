/* Counts distinct words in a hash table that has too few buckets. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifndef BUCKETS
#define BUCKETS 256
#endif

struct word {
    struct word *next;
    unsigned hash;
    char text[16];
};

static struct word *table[BUCKETS];

static unsigned hash_of(const char *text)
{
    unsigned hash = 5381;

    while (*text)
        hash = hash * 33 + (unsigned char)*text++;
    return hash;
}

static struct word *find_word(const char *text, unsigned hash)
{
    for (struct word *word = table[hash % BUCKETS]; word; word = word->next)
        if (word->hash == hash && strcmp(word->text, text) == 0)
            return word;
    return NULL;
}

/* Returns 1 if the word is new. */
static int add_word(const char *text)
{
    unsigned hash = hash_of(text);

    if (find_word(text, hash))
        return 0;

    struct word *word = malloc(sizeof *word);
    if (!word)
        abort();
    *word = (struct word){ .next = table[hash % BUCKETS], .hash = hash };
    snprintf(word->text, sizeof word->text, "%s", text);
    table[hash % BUCKETS] = word;
    return 1;
}

int main(void)
{
    char text[16];
    int distinct = 0;

    for (int i = 0; i < 300000; i++) {
        snprintf(text, sizeof text, "w%ld", random() % 60000);
        distinct += add_word(text);
    }
    return distinct == 0;
}
