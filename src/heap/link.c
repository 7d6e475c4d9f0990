/* The object's entry points for the agent and the library. */
#define SB_DEFINES_HEAP_LINK
#include "capture/heap_link.h"
#include "heap/heap.h"

#include <dlfcn.h>
#include <sys/auxv.h>

static bool connect_outlet(enum sb_outlet_slot slot, const struct sb_event_outlet *outlet)
{
    sb_heap_prepare();
    bool is_connected = sb_heap_connect(slot, outlet);

    sb_heap_thread.countdown = sb_heap_thread.interval = 0;
    return is_connected;
}

static const void *module_of(const void *address)
{
    Dl_info info;

    return dladdr(address, &info) ? info.dli_fbase : NULL;
}

/* The executable may have a stub by that name, or an allocator that reports its own blocks. */
static bool is_reached(void)
{
    const void *first = module_of(dlsym(RTLD_DEFAULT, "malloc"));

    return first == module_of((void *)is_reached) || first == module_of((void *)getauxval(AT_PHDR));
}

static void ignore_thread(bool is_ignored)
{
    sb_heap_thread.is_ignored = is_ignored;
}

static void allocated(const void *block, size_t size_bytes)
{
    if (block && !sb_heap_passes(size_bytes))
        sb_heap_look(block, size_bytes, SB_SUBJECT_ARENA_BLOCK);
}

static void freed(const void *block)
{
    if (sb_heap_may_be_sampled(block))
        sb_heap_live_end(sb_heap_key(block, SB_SUBJECT_ARENA_BLOCK), 0);
}

SB_EXPORT const struct sb_heap_link sb_own_heap_link __asm__(SB_HEAP_LINK_SYMBOL) = {
    connect_outlet, is_reached, ignore_thread, allocated, freed
};
