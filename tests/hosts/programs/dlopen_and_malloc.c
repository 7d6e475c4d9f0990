/* One thread loads and unloads a library while others fight over a single malloc arena.
 * Each needs many ticks in the kernel, as its system time after the last of them has no sample. */
#include "plugin.h"

#include <malloc.h>

static void allocate(void)
{
    for (size_t bytes = 2000; bytes < 400000; bytes += bytes / 8) {
        char *volatile block = malloc(bytes);

        CHECK(block);
        free(block);
    }
}

static void reload(void)
{
    CHECK(dlclose(load_plugin("./plugin_a.so").handle) == 0);
}

FRAME static void *allocator(void *unused)
{
    spent("allocator", repeat_for(sized(300, 3000), allocate));
    return unused;
}

FRAME static void *loader(void *unused)
{
    spent("loader", repeat_for(sized(300, 3000), reload));
    return unused;
}

int main(void)
{
    mallopt(M_ARENA_MAX, 1);
    pthread_t thread = start_thread(loader, NULL);

    run_threads(2, allocator);
    join(thread);
    return finish();
}
