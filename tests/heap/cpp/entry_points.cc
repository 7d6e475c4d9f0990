/* Calls every entry point that the process's allocator has. Each block counts once, and each way of
 * freeing is seen. */
#include "../claims.h"

#include <cerrno>
#include <cfenv>
#include <cstdint>
#include <cstring>
#include <dlfcn.h>
#include <initializer_list>
#include <malloc.h>
#include <new>
#include <unistd.h>

extern "C" {
#define OPTIONAL __attribute__((weak))
OPTIONAL void free_sized(void *, size_t);
OPTIONAL void *mallocx(size_t, int), *rallocx(void *, size_t, int);
OPTIONAL size_t xallocx(void *, size_t, size_t, int);
OPTIONAL void dallocx(void *, int), sdallocx(void *, size_t, int);
OPTIONAL void *tc_malloc(size_t), *tc_realloc(void *, size_t), *tc_new(size_t);
OPTIONAL int tc_posix_memalign(void **, size_t, size_t);
OPTIONAL void tc_free(void *), tc_delete_sized(void *, size_t);
OPTIONAL void *mi_malloc(size_t), *mi_calloc_aligned(size_t, size_t, size_t), *mi_new(size_t);
OPTIONAL void *mi_reallocn(void *, size_t, size_t), *mi_strdup(const char *);
OPTIONAL void mi_free(void *), mi_free_size(void *, size_t);
}

static volatile size_t too_much = SIZE_MAX / 2;

SITE plain()
{
    free(used(malloc(100)));
    used(malloc(30));
    used(malloc(0));
    used(calloc(7, 10));
    (free_sized ? free_sized : [](void *block, size_t) { free(block); })(used(malloc(5)), 5);
    free(nullptr);
    CLAIM(5, 205, 3, 100);
}

SITE resized()
{
    void *block = used(realloc(used(nullptr), 10));

    block = used(realloc(block, 12));
    block = used(realloc(block, 300000));
    used(reallocarray(block, 4, 25));
    CLAIM(4, 300122, 1, 100);
}

SITE aligned()
{
    const long page = getpagesize();
    void *block;

    CHECK(posix_memalign(&block, 256, 1000) == 0 && (uintptr_t)block % 256 == 0);
    free(used(aligned_alloc(64, 128)));
    used(memalign(128, 200));
    free(used(valloc(30)));
    free(used(pvalloc(30)));
    CLAIM(5, 1358 + page, 2, 1200);
}

SITE through_libc()
{
    static const char *volatile text = "twelve bytes";

    used(strdup(text));
    free(used(strndup(text, 3)));
    CLAIM(2, 17, 1, 13);
}

SITE operators()
{
    const auto wide = std::align_val_t(128);

    operator delete(used(operator new(1)));
    operator delete(used(operator new(2)), 2);
    operator delete(used(operator new(4, std::nothrow)), std::nothrow);
    operator delete(used(operator new(128, wide)), wide);
    operator delete(used(operator new(256, wide)), 256, wide);
    operator delete(used(operator new(512, wide, std::nothrow)), wide, std::nothrow);
    operator delete[](used(operator new[](8)));
    operator delete[](used(operator new[](16)), 16);
    operator delete[](used(operator new[](32, std::nothrow)), std::nothrow);
    operator delete[](used(operator new[](1024, wide)), wide);
    operator delete[](used(operator new[](2048, wide)), 2048, wide);
    operator delete[](used(operator new[](4096, wide, std::nothrow)), wide, std::nothrow);
    used(new char[64]);
    CLAIM(13, 8191, 1, 64);
}

SITE failing()
{
    void *block = used(malloc(40)), *out = &out;

    errno = 0;
    CHECK(!used(malloc(too_much)));
    CHECK(!used(calloc(too_much, 8)));
    CHECK(!used(realloc(used(block), too_much)));
    errno = 0;
    CHECK(!used(reallocarray(used(block), too_much + 1, 2)) && errno == ENOMEM);
    CHECK(posix_memalign(&out, 3, 10) == EINVAL && out == &out);
    CLAIM(1, 40, 1, 40);
}

/* mimalloc, built as C, cannot throw. */
SITE throwing()
{
    try {
        used(operator new(too_much));
        CHECK(!"operator new returned");
    } catch (const std::bad_alloc &) {
    }
}

SITE undisturbed()
{
    free(used(malloc(24)));
    feclearexcept(FE_ALL_EXCEPT);
    errno = EDOM;
    for (int i = 0; i < 1000; i++)
        free(used(malloc(24)));
    CHECK(errno == EDOM && !fetestexcept(FE_ALL_EXCEPT));
    CLAIM(1001, 24024, 0, 0);
}

SITE of_jemalloc()
{
    dallocx(used(mallocx(10, 0)), 0);
    sdallocx(used(malloc(20)), 20, 0);
    used(rallocx(mallocx(30, 0), 40, 0));
    CHECK(xallocx(mallocx(60, 0), 64, 0, 0) == 64);
    CLAIM(6, 224, 2, 104);
}

SITE of_tcmalloc()
{
    void *block;

    tc_free(used(malloc(10)));
    tc_delete_sized(used(tc_new(20)), 20);
    used(tc_realloc(tc_malloc(30), 40));
    CHECK(tc_posix_memalign(&block, 64, 50) == 0);
    CLAIM(5, 150, 2, 90);
}

SITE of_mimalloc()
{
    mi_free(used(malloc(10)));
    mi_free_size(used(mi_new(20)), 20);
    used(mi_reallocn(mi_malloc(30), 4, 10));
    used(mi_calloc_aligned(5, 10, 64));
    free(used(mi_strdup("four")));
    CLAIM(6, 155, 2, 90);
}

SITE looked_up(void *(*allocate)(size_t, int))
{
    used(allocate(77, 0));
    CLAIM(1, 77, 1, 77);
}

int main(int, char **arguments)
{
    const char *allocator = mallocx     ? "jemalloc"
                            : tc_malloc ? "tcmalloc"
                            : mi_malloc ? "mimalloc"
                                        : "glibc";

    /* Programs choose what to call by the names that exist. */
    CHECK(strcmp(allocator, arguments[1]) == 0);
    plain();
    resized();
    aligned();
    through_libc();
    operators();
    failing();
    undisturbed();
    if (!mi_malloc)
        throwing();
    if (mallocx)
        of_jemalloc();
    if (tc_malloc)
        of_tcmalloc();
    if (mi_malloc)
        of_mimalloc();
    for (const char *name : { "mallocx", "tc_malloc", "mi_malloc" })
        if (void *found = dlsym(RTLD_DEFAULT, name))
            looked_up((void *(*)(size_t, int))found);
}
