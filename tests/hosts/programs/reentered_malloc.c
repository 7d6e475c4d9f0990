/* An allocator that fails on re-entry, while libraries with thread-local data keep arriving. */
#include "plugin.h"
#include "wrapped_malloc.h"

static __thread volatile bool in_malloc;

static void enter_malloc(void)
{
    CHECK(!in_malloc);
    in_malloc = true;
    spin(200);
}

static void leave_malloc(void)
{
    in_malloc = false;
}

FRAME static void *allocator(void *unused)
{
    spent("allocator", repeat_for(sized(300, 2000), allocate));
    return unused;
}

int main(void)
{
    pthread_t first = start_thread(allocator, NULL), second = start_thread(allocator, NULL);

    for (int i = 0; i < 100; i++) {
        load_plugin_copy("plugin_a.so").work(0);
        usleep(1000);
    }
    join(first);
    join(second);
    return finish();
}
