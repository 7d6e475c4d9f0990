/* The C library's allocation functions. Most calls of malloc() and free() go on by a jump. */
#include "heap/heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <sys/auxv.h>

SB_EXPORT void free_sized(void *block, size_t size_bytes);
SB_EXPORT void free_aligned_sized(void *block, size_t alignment, size_t size_bytes);
SB_EXPORT void *pvalloc(size_t size_bytes);

static void *first_malloc(size_t size_bytes);
static void first_free(void *block);

static struct {
    void *(*malloc)(size_t);
    void (*free)(void *);
    void *(*calloc)(size_t, size_t);
    void *(*realloc)(void *, size_t);
    int (*posix_memalign)(void **, size_t, size_t);
    void *(*aligned_alloc)(size_t, size_t);
    void *(*memalign)(size_t, size_t);
    void *(*valloc)(size_t);
} next = { .malloc = first_malloc, .free = first_free };

#define FIND_NEXT(function) (next.function = (__typeof__(next.function))dlsym(RTLD_NEXT, #function))

/* The first allocation comes before the second thread, as starting one allocates. Returns false
 * inside dlsym(), which before glibc 2.34 asks for memory but can do without. */
static bool find_next(void)
{
    static volatile enum { UNKNOWN, SEEKING, FOUND } state;

    if (__builtin_expect(state != UNKNOWN, 1))
        return state == FOUND;
    int saved_errno = errno;

    state = SEEKING;
    FIND_NEXT(calloc);
    FIND_NEXT(realloc);
    FIND_NEXT(posix_memalign);
    FIND_NEXT(aligned_alloc);
    FIND_NEXT(memalign);
    FIND_NEXT(valloc);
    FIND_NEXT(free);
    FIND_NEXT(malloc);
    state = FOUND;
    errno = saved_errno;
    return true;
}

static void *first_malloc(size_t size_bytes)
{
    return find_next() ? next.malloc(size_bytes) : NULL;
}

static void first_free(void *block)
{
    if (block && find_next())
        next.free(block);
}

__attribute__((constructor)) void sb_heap_prepare(void)
{
    static bool is_prepared;
    int saved_errno = errno;

    if (is_prepared || !find_next())
        return;
    is_prepared = true;
    sb_heap_wrap_extensions((const void *)next.malloc);
    sb_heap_prepare_mappings();
    errno = saved_errno;
}

__attribute__((noinline)) static void *malloc_and_look(size_t size_bytes)
{
    uint64_t mark = sb_heap_mark();

    return sb_heap_count(mark, next.malloc(size_bytes), size_bytes);
}

SB_EXPORT void *malloc(size_t size_bytes)
{
    return sb_heap_passes(size_bytes) ? next.malloc(size_bytes) : malloc_and_look(size_bytes);
}

__attribute__((noinline)) static void forget_and_free(void *block)
{
    sb_heap_live_end((uintptr_t)block, 0);
    next.free(block);
}

SB_EXPORT void free(void *block)
{
    if (sb_heap_may_be_sampled(block))
        forget_and_free(block);
    else
        next.free(block);
}

/* The C standard lets free() stand for these two, which older C libraries lack. */
void free_sized(void *block, size_t size_bytes)
{
    (void)size_bytes;
    free(block);
}

void free_aligned_sized(void *block, size_t alignment, size_t size_bytes)
{
    (void)alignment, (void)size_bytes;
    free(block);
}

SB_EXPORT void *calloc(size_t count, size_t item_bytes)
{
    uint64_t mark = sb_heap_mark();

    return find_next() ? sb_heap_count(mark, next.calloc(count, item_bytes), count * item_bytes)
                       : NULL;
}

SB_EXPORT void *realloc(void *block, size_t size_bytes)
{
    const struct sb_heap_resize resize = sb_heap_begin_resize(block);

    return find_next() ? sb_heap_end_resize(resize, next.realloc(block, size_bytes), size_bytes)
                       : NULL;
}

SB_EXPORT void *reallocarray(void *block, size_t count, size_t item_bytes)
{
    size_t size_bytes;

    if (!__builtin_mul_overflow(count, item_bytes, &size_bytes))
        return realloc(block, size_bytes);
    errno = ENOMEM;
    return NULL;
}

SB_EXPORT int posix_memalign(void **out, size_t alignment, size_t size_bytes)
{
    uint64_t mark = sb_heap_mark();
    int error = find_next() ? next.posix_memalign(out, alignment, size_bytes) : ENOMEM;

    if (error == 0)
        sb_heap_count(mark, *out, size_bytes);
    return error;
}

SB_EXPORT void *aligned_alloc(size_t alignment, size_t size_bytes)
{
    uint64_t mark = sb_heap_mark();

    return find_next() ? sb_heap_count(mark, next.aligned_alloc(alignment, size_bytes), size_bytes)
                       : NULL;
}

SB_EXPORT void *memalign(size_t alignment, size_t size_bytes)
{
    uint64_t mark = sb_heap_mark();

    return find_next() ? sb_heap_count(mark, next.memalign(alignment, size_bytes), size_bytes)
                       : NULL;
}

SB_EXPORT void *valloc(size_t size_bytes)
{
    uint64_t mark = sb_heap_mark();

    return find_next() ? sb_heap_count(mark, next.valloc(size_bytes), size_bytes) : NULL;
}

/* Some allocators lack it, and the C library's would not be from their heap. */
void *pvalloc(size_t size_bytes)
{
    size_t page_bytes = getauxval(AT_PAGESZ), rounded_bytes;

    if (!__builtin_add_overflow(size_bytes ?: 1, page_bytes - 1, &rounded_bytes))
        return memalign(page_bytes, rounded_bytes & -page_bytes);
    errno = ENOMEM;
    return NULL;
}
