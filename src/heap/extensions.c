/* The entry points that jemalloc, tcmalloc and mimalloc have beyond the C library's, their own
 * operator new and operator delete included. Those of a C++ library need no wrapper, as they call
 * malloc() and free(). */
#include "base/array.h"
#include "heap/heap.h"
#include "heap/redirect.h"

#include <string.h>

/* Every argument is a word, and these are passed on whatever their number. */
#define ARGUMENTS uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e
typedef void *entry_point(ARGUMENTS);

/* Each entry is NAME and an expression for the size. The old block, if there is one, is `a`. */
// clang-format off
#define ENTRY_POINTS(NEW, RESIZE, STORE, COPY, DELETE, OTHER)                                      \
    NEW(_Znwm, a) NEW(_Znam, a) NEW(_ZnwmRKSt9nothrow_t, a) NEW(_ZnamRKSt9nothrow_t, a)            \
    NEW(_ZnwmSt11align_val_t, a) NEW(_ZnwmSt11align_val_tRKSt9nothrow_t, a)                        \
    NEW(_ZnamSt11align_val_t, a) NEW(_ZnamSt11align_val_tRKSt9nothrow_t, a)                        \
    DELETE(_ZdlPv) DELETE(_ZdlPvm) DELETE(_ZdlPvRKSt9nothrow_t) DELETE(_ZdlPvSt11align_val_t)      \
    DELETE(_ZdlPvmSt11align_val_t) DELETE(_ZdlPvSt11align_val_tRKSt9nothrow_t)                     \
    DELETE(_ZdaPv) DELETE(_ZdaPvm) DELETE(_ZdaPvRKSt9nothrow_t) DELETE(_ZdaPvSt11align_val_t)      \
    DELETE(_ZdaPvmSt11align_val_t) DELETE(_ZdaPvSt11align_val_tRKSt9nothrow_t)                     \
                                                                                                   \
    NEW(mallocx, a) RESIZE(rallocx, b) OTHER(xallocx) DELETE(dallocx) DELETE(sdallocx)             \
                                                                                                   \
    NEW(tc_malloc, a) NEW(tc_malloc_skip_new_handler, a) NEW(tc_calloc, a * b)                     \
    NEW(tc_memalign, b) NEW(tc_valloc, a) NEW(tc_pvalloc, a) STORE(tc_posix_memalign, c)           \
    NEW(tc_new, a) NEW(tc_new_nothrow, a) NEW(tc_new_aligned, a) NEW(tc_new_aligned_nothrow, a)    \
    NEW(tc_newarray, a) NEW(tc_newarray_nothrow, a) NEW(tc_newarray_aligned, a)                    \
    NEW(tc_newarray_aligned_nothrow, a) RESIZE(tc_realloc, b)                                      \
    DELETE(tc_free) DELETE(tc_free_sized) DELETE(tc_cfree) DELETE(cfree)                           \
    DELETE(tc_delete) DELETE(tc_delete_sized) DELETE(tc_delete_nothrow) DELETE(tc_delete_aligned)  \
    DELETE(tc_delete_sized_aligned) DELETE(tc_delete_aligned_nothrow)                              \
    DELETE(tc_deletearray) DELETE(tc_deletearray_sized) DELETE(tc_deletearray_nothrow)             \
    DELETE(tc_deletearray_aligned) DELETE(tc_deletearray_sized_aligned)                            \
    DELETE(tc_deletearray_aligned_nothrow)                                                         \
                                                                                                   \
    NEW(mi_malloc, a) NEW(mi_malloc_small, a) NEW(mi_malloc_aligned, a)                            \
    NEW(mi_malloc_aligned_at, a) NEW(mi_mallocn, a * b) NEW(mi_zalloc, a) NEW(mi_zalloc_small, a)  \
    NEW(mi_zalloc_aligned, a) NEW(mi_zalloc_aligned_at, a) NEW(mi_calloc, a * b)                   \
    NEW(mi_calloc_aligned, a * b) NEW(mi_calloc_aligned_at, a * b) NEW(mi_memalign, b)             \
    NEW(mi_aligned_alloc, b) NEW(mi_valloc, a) NEW(mi_pvalloc, a) STORE(mi_posix_memalign, c)      \
    NEW(mi_new, a) NEW(mi_new_nothrow, a) NEW(mi_new_aligned, a) NEW(mi_new_aligned_nothrow, a)    \
    NEW(mi_new_n, a * b) RESIZE(mi_new_realloc, b) RESIZE(mi_new_reallocn, product(b, c))          \
    RESIZE(mi_realloc, b) RESIZE(mi_realloc_aligned, b) RESIZE(mi_realloc_aligned_at, b)           \
    RESIZE(mi_reallocn, product(b, c)) RESIZE(mi_reallocarray, product(b, c))                      \
    RESIZE(mi_rezalloc, b) RESIZE(mi_rezalloc_aligned, b) RESIZE(mi_rezalloc_aligned_at, b)        \
    RESIZE(mi_recalloc, product(b, c)) RESIZE(mi_recalloc_aligned, product(b, c))                  \
    RESIZE(mi_recalloc_aligned_at, product(b, c)) RESIZE(mi_expand, b ?: 1) OTHER(mi_reallocf)     \
    COPY(mi_strdup) COPY(mi_strndup) COPY(strdup) COPY(strndup)                                    \
    DELETE(mi_free) DELETE(mi_cfree) DELETE(mi_free_size) DELETE(mi_free_aligned)                  \
    DELETE(mi_free_size_aligned)
// clang-format on

#define INDEX(name, ...) INDEX_##name,
enum { ENTRY_POINTS(INDEX, INDEX, INDEX, INDEX, INDEX, INDEX) ENTRY_POINT_COUNT };

enum { MAX_ALLOCATORS = 4, MAX_OWN_OBJECTS = 4 };

static struct sb_redirect redirects[ENTRY_POINT_COUNT];
static struct sb_stack_bounds allocators[MAX_ALLOCATORS]; /* the addresses of each */
static _Atomic size_t allocator_count;
static struct sb_stack_bounds own_objects[MAX_OWN_OBJECTS];

#define CALL(name) ((entry_point *)redirects[INDEX_##name].original)(a, b, c, d, e)

/* A product that has wrapped around to 0 must not look like a request to free. */
static size_t product(size_t count, size_t item_bytes)
{
    size_t size_bytes;

    return __builtin_mul_overflow(count, item_bytes, &size_bytes) ? SIZE_MAX : size_bytes;
}

#define WRAP_NEW(name, size)                          \
    static void *wrap_##name(ARGUMENTS)               \
    {                                                 \
        uint64_t mark = sb_heap_mark();               \
        return sb_heap_count(mark, CALL(name), size); \
    }

#define WRAP_RESIZE(name, size)                                               \
    static void *wrap_##name(ARGUMENTS)                                       \
    {                                                                         \
        const struct sb_heap_resize resize = sb_heap_begin_resize((void *)a); \
        return sb_heap_end_resize(resize, CALL(name), size);                  \
    }

#define WRAP_STORE(name, size)                      \
    static void *wrap_##name(ARGUMENTS)             \
    {                                               \
        uint64_t mark = sb_heap_mark();             \
        void *error = CALL(name);                   \
        if ((int)(uintptr_t)error == 0)             \
            sb_heap_count(mark, *(void **)a, size); \
        return error;                               \
    }

#define WRAP_COPY(name)                                                   \
    static void *wrap_##name(ARGUMENTS)                                   \
    {                                                                     \
        uint64_t mark = sb_heap_mark();                                   \
        char *text = CALL(name);                                          \
        return text ? sb_heap_count(mark, text, strlen(text) + 1) : NULL; \
    }

#define WRAP_DELETE(name)               \
    static void *wrap_##name(ARGUMENTS) \
    {                                   \
        sb_heap_forget((void *)a);      \
        return CALL(name);              \
    }

#define WRAPPED_BELOW(name)

ENTRY_POINTS(WRAP_NEW, WRAP_RESIZE, WRAP_STORE, WRAP_COPY, WRAP_DELETE, WRAPPED_BELOW)

/* It resizes in place, and returns the size that the block then has. */
static void *wrap_xallocx(ARGUMENTS)
{
    const struct sb_heap_resize resize = sb_heap_begin_resize((void *)a);
    void *size = CALL(xallocx);

    if ((uintptr_t)size >= b)
        sb_heap_end_resize(resize, (void *)a, (uintptr_t)size - b > c ? b + c : (uintptr_t)size);
    return size;
}

/* It frees the block even if it fails. */
static void *wrap_mi_reallocf(ARGUMENTS)
{
    sb_heap_forget((void *)a);
    uint64_t mark = sb_heap_mark();

    return sb_heap_count(mark, CALL(mi_reallocf), b);
}

static struct sb_stack_bounds extent_of(const struct dl_phdr_info *module)
{
    struct sb_stack_bounds extent = { UINTPTR_MAX, 0 };

    for (int i = 0; i < module->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &module->dlpi_phdr[i];

        if (segment->p_type != PT_LOAD)
            continue;
        extent.low = SB_MIN(extent.low, module->dlpi_addr + segment->p_vaddr);
        extent.high = SB_MAX(extent.high, module->dlpi_addr + segment->p_vaddr + segment->p_memsz);
    }
    return extent;
}

struct search {
    uintptr_t next_malloc;
    size_t own_count;
    bool is_past_executable, is_past_us;
};

static int redirect_if_allocator(struct dl_phdr_info *module, size_t size, void *context)
{
    struct search *search = context;
    const struct sb_stack_bounds extent = extent_of(module);
    bool is_executable = !search->is_past_executable;

    (void)size;
    search->is_past_executable = true;
    search->is_past_us |= sb_stack_bounds_hold(extent, (uintptr_t)redirects);
    if (strstr(module->dlpi_name, "/libstackbeat") && search->own_count < MAX_OWN_OBJECTS)
        own_objects[search->own_count++] = extent;
    if (is_executable || !search->is_past_us || sb_library_defines(module, "__libc_start_main"))
        return 0;
    if (sb_stack_bounds_hold(extent, search->next_malloc) ||
        sb_library_defines(module, "mallocx") || sb_library_defines(module, "tc_malloc") ||
        sb_library_defines(module, "mi_malloc")) {
        sb_redirect_symbols(module, redirects, ENTRY_POINT_COUNT);
        allocators[allocator_count] = extent;
        allocator_count++;
    }
    return allocator_count == MAX_ALLOCATORS;
}

static int redirect_user(struct dl_phdr_info *module, size_t size, void *unused)
{
    (void)size, (void)unused;
    sb_redirect_bindings(module, redirects, ENTRY_POINT_COUNT);
    return 0;
}

void sb_heap_wrap_extensions(const void *next_malloc)
{
#define REDIRECT(name, ...) { #name, (void *)wrap_##name, NULL },
    static const struct sb_redirect all[] = { ENTRY_POINTS(REDIRECT, REDIRECT, REDIRECT, REDIRECT,
                                                           REDIRECT, REDIRECT) };

    memcpy(redirects, all, sizeof all);
    dl_iterate_phdr(redirect_if_allocator,
                    &(struct search){ .next_malloc = (uintptr_t)next_malloc });
    if (allocator_count > 0)
        dl_iterate_phdr(redirect_user, NULL);
}

bool sb_heap_is_own_memory(const void *address)
{
    for (size_t i = 0; i < MAX_OWN_OBJECTS; i++)
        if (sb_stack_bounds_hold(own_objects[i], (uintptr_t)address))
            return true;
    return false;
}

bool sb_heap_is_allocator_code(const void *address)
{
    for (size_t i = 0; i < allocator_count; i++)
        if (sb_stack_bounds_hold(allocators[i], (uintptr_t)address))
            return true;
    return false;
}
