/* An allocator that lists the modules while it holds its own lock, as heap profilers do. Whoever
 * allocates with the loader's lock held deadlocks with it. */
#include "host.h"
#include "wrapped_malloc.h"

#include <link.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static int ignore_module(struct dl_phdr_info *module, size_t size, void *context)
{
    (void)module, (void)size, (void)context;
    return 0;
}

static void enter_malloc(void)
{
    pthread_mutex_lock(&lock);
    dl_iterate_phdr(ignore_module, NULL);
}

static void leave_malloc(void)
{
    pthread_mutex_unlock(&lock);
}

FRAME static void *allocator(void *unused)
{
    spent("allocator", repeat_for(sized(300, 2000), allocate));
    return unused;
}

int main(void)
{
    /* One is enough for the deadlock. Two also fight in the kernel, which takes long to sample. */
    run_threads(sized(1, 2), allocator);
    return finish();
}
