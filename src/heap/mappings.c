/* Anonymous memory counts from when the program maps it writable, or makes a reservation writable,
 * until it is unmapped, replaced or made inaccessible.
 *
 * A change is noted once the call has succeeded. Another thread may have mapped the same addresses
 * by then, so only the ranges from before the call are affected. */
#include "capture/cpu.h"
#include "heap/heap.h"
#include "heap/ranges.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <sys/auxv.h>
#include <sys/mman.h>

/* A writable MAP_NORESERVE mapping of this size is address space, such as a sanitizer's shadow. */
#define SPARSE_BYTES (UINT64_C(1) << 30)

enum { REMAP_KEEPS_OLD = 4 }; /* MREMAP_DONTUNMAP */

/* Some headers make mmap64 a macro. */
SB_EXPORT __typeof__(mmap) sb_wrap_mmap64 __asm__("mmap64");

/* An allocator maps memory while it starts, when dlsym() could deadlock. So these are NULL until
 * the constructor has run, and the kernel is asked directly. */
static struct {
    __typeof__(&mmap) mmap;
    __typeof__(&munmap) munmap;
    __typeof__(&mremap) mremap;
    __typeof__(&mprotect) mprotect;
} next;

static uintptr_t page_bytes;

#define FIND_NEXT(function) (next.function = (__typeof__(next.function))dlsym(RTLD_NEXT, #function))
#define CALL_NEXT(function, ...)                      \
    (next.function ? (long)next.function(__VA_ARGS__) \
                   : with_errno(SB_SYSCALL(SYS_##function, __VA_ARGS__)))

void sb_heap_prepare_mappings(void)
{
    page_bytes = getauxval(AT_PAGESZ);
    FIND_NEXT(mmap);
    FIND_NEXT(munmap);
    FIND_NEXT(mremap);
    FIND_NEXT(mprotect);
}

static long with_errno(long result)
{
    if ((unsigned long)result < (unsigned long)-4095)
        return result;
    errno = (int)-result;
    return -1;
}

static bool is_followed(const void *caller)
{
    return sb_heap_process && !sb_heap_is_allocator_code(caller) && sb_heap_pace(false).interval;
}

static struct sb_range pages_of(const void *start, size_t size_bytes)
{
    return (struct sb_range){ .start = (uintptr_t)start,
                              .end =
                                  ((uintptr_t)start + size_bytes + page_bytes - 1) & -page_bytes };
}

static void release(const struct sb_range *part)
{
    if (part->id)
        sb_heap_release(part->id, part->end - part->start);
}

/* Returns whether any of it was known; `*out_last` is then the highest such part. */
static bool remove_pages(struct sb_range pages, uint64_t serial, struct sb_range *out_last)
{
    bool is_known = false;

    while (sb_ranges_take(pages.start, pages.end, SB_RANGES_ALL, serial, out_last)) {
        release(out_last);
        pages.start = out_last->end;
        is_known = true;
    }
    return is_known;
}

static void add_pages(struct sb_range pages, bool is_reservation)
{
    pages.is_reservation = is_reservation;
    pages.id = is_reservation ? 0 : sb_heap_sample_mapping(pages.end - pages.start);
    if (!sb_ranges_add(pages))
        release(&pages);
}

static void *map(void *address, size_t size_bytes, int protection, int flags, int descriptor,
                 off_t offset, const void *caller)
{
    void *result =
        (void *)CALL_NEXT(mmap, address, size_bytes, protection, flags, descriptor, offset);
    struct sb_range replaced;

    if (result == MAP_FAILED || !is_followed(caller))
        return result;
    remove_pages(pages_of(result, size_bytes), UINT64_MAX, &replaced);
    if (flags & MAP_ANONYMOUS)
        add_pages(pages_of(result, size_bytes),
                  !(protection & PROT_WRITE) ||
                      (flags & MAP_NORESERVE && size_bytes >= SPARSE_BYTES));
    return result;
}

SB_EXPORT void *mmap(void *address, size_t size_bytes, int protection, int flags, int descriptor,
                     off_t offset)
{
    return map(address, size_bytes, protection, flags, descriptor, offset,
               __builtin_return_address(0));
}

void *sb_wrap_mmap64(void *address, size_t size_bytes, int protection, int flags, int descriptor,
                     off_t offset)
{
    return map(address, size_bytes, protection, flags, descriptor, offset,
               __builtin_return_address(0));
}

SB_EXPORT int munmap(void *address, size_t size_bytes)
{
    /* A program may clear out what /proc lists. It gets the answer that sealed memory gives. */
    if (sb_heap_is_own_memory(address) || sb_heap_is_in_ring(address))
        return (int)with_errno(-EPERM);
    uint64_t serial = sb_ranges_serial();
    int result = (int)CALL_NEXT(munmap, address, size_bytes);
    struct sb_range removed;

    if (result == 0 && is_followed(__builtin_return_address(0)))
        remove_pages(pages_of(address, size_bytes), serial, &removed);
    return result;
}

/* As with realloc(), the whole result is a new allocation. */
SB_EXPORT void *mremap(void *address, size_t old_bytes, size_t new_bytes, int flags, ...)
{
    uint64_t serial = sb_ranges_serial();
    struct sb_range old, replaced;
    va_list rest;

    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | REMAP_KEEPS_OLD) ? va_arg(rest, void *) : NULL;
    va_end(rest);

    void *result = (void *)CALL_NEXT(mremap, address, old_bytes, new_bytes, flags, wanted);
    if (result == MAP_FAILED || !is_followed(__builtin_return_address(0)))
        return result;
    bool is_anonymous = remove_pages(pages_of(address, old_bytes), serial, &old);

    remove_pages(pages_of(result, new_bytes), UINT64_MAX, &replaced);
    if (is_anonymous)
        add_pages(pages_of(result, new_bytes), old.is_reservation);
    return result;
}

SB_EXPORT int mprotect(void *address, size_t size_bytes, int protection)
{
    uint64_t serial = sb_ranges_serial();
    int result = (int)CALL_NEXT(mprotect, address, size_bytes, protection);
    bool commits = protection & PROT_WRITE;
    struct sb_range pages = pages_of(address, size_bytes), part;

    if (result != 0 || (!commits && protection != PROT_NONE) ||
        !is_followed(__builtin_return_address(0)))
        return result;
    while (sb_ranges_take(pages.start, pages.end, commits ? SB_RANGES_RESERVED : SB_RANGES_COUNTED,
                          serial, &part)) {
        release(&part);
        add_pages(part, !commits);
        pages.start = part.end;
    }
    return result;
}
