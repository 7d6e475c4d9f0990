#include "library/loader_lock.h"

#include "base/clock.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#ifdef __GLIBC__
enum { WAIT_STEP_US = 50, WAIT_NS = 10000000 };

static const pthread_mutex_t *list_lock;

struct search {
    const char *start, *end; /* the loader's variables, whose layout is private */
    int tid;
    unsigned depth; /* of this thread's calls of dl_iterate_phdr() */
    const pthread_mutex_t *found;
};

/* Ours is the one that this thread holds once more with each call. */
static int search_while_locked(struct dl_phdr_info *module, size_t size, void *context)
{
    struct search *search = context;

    (void)module, (void)size;
    if (++search->depth < 3)
        return dl_iterate_phdr(search_while_locked, search);
    for (const char *at = search->start; at + sizeof *list_lock <= search->end; at += sizeof at) {
        const pthread_mutex_t *lock = (const pthread_mutex_t *)at;

        if (lock->__data.__owner == search->tid && lock->__data.__count >= search->depth &&
            lock->__data.__kind == PTHREAD_MUTEX_RECURSIVE)
            search->found = lock;
    }
    return 1;
}

/* The loader has just had the lock itself, so this is the one moment when it is sure to be free. */
__attribute__((constructor)) static void find_lock(void)
{
    struct search search = { .start = dlsym(RTLD_DEFAULT, "_rtld_global"), .tid = gettid() };
    const ElfW(Sym) *symbol = NULL;
    Dl_info unused;

    if (!search.start)
        dlerror();
    if (!search.start || !dladdr1(search.start, &unused, (void **)&symbol, RTLD_DL_SYMENT) ||
        !symbol)
        return;
    search.end = search.start + symbol->st_size;
    dl_iterate_phdr(search_while_locked, &search);
    if (search.found && search.found->__data.__owner != search.tid)
        list_lock = search.found;
}

static bool is_held_by_another(void)
{
    int owner = list_lock ? __atomic_load_n(&list_lock->__data.__owner, __ATOMIC_RELAXED) : 0;

    return list_lock && __atomic_load_n(&list_lock->__data.__lock, __ATOMIC_RELAXED) &&
           owner != gettid();
}

bool sb_loader_is_stuck(void)
{
    static atomic_bool was_stuck;
    bool is_held = is_held_by_another();

    for (uint64_t end_ns = sb_now_ns() + WAIT_NS; is_held && !was_stuck && sb_now_ns() < end_ns;) {
        usleep(WAIT_STEP_US);
        is_held = is_held_by_another();
    }
    was_stuck = is_held;
    return is_held;
}
#else
/* musl holds no lock during a callback, and releases its own in a forked child. */
bool sb_loader_is_stuck(void)
{
    return false;
}
#endif
