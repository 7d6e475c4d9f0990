/* A program with a wild pointer: it writes noise over all the shared memory it has. */
#include "host.h"

#include <stdint.h>

static void scribble(uint64_t *words, size_t count)
{
    /* Counters and lengths sit at the start, and small values pass more checks than large ones. */
    for (int i = 0; i < 64; i++) {
        size_t index = (size_t)random() % (i % 2 && count > 1024 ? 1024 : count);

        words[index] = ((uint64_t)random() << 33 | (uint64_t)random()) >> random() % 64;
    }
}

static void scribble_on_shared_memory(void)
{
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[512], rights[8];
    void *low, *high;

    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        if (sscanf(line, "%p-%p %7s", &low, &high, rights) == 3 && !strcmp(rights, "rw-s"))
            scribble(low, (uint64_t *)high - (uint64_t *)low);
    fclose(maps);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    srandom(atoi(argv[1]));
    for (int i = 0; i < 20; i++) {
        hot(5);
        scribble_on_shared_memory();
    }
    return 0;
}
