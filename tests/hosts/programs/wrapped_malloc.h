/* Replaces the allocator with glibc's own, between the host's enter_malloc and leave_malloc. */
#ifndef SB_TESTS_WRAPPED_MALLOC_H
#define SB_TESTS_WRAPPED_MALLOC_H

#include <stdlib.h>

static void enter_malloc(void);
static void leave_malloc(void);

#define WRAP(name, parameters, arguments)       \
    void *__libc_##name parameters;             \
    void *name parameters                       \
    {                                           \
        enter_malloc();                         \
        void *result = __libc_##name arguments; \
        leave_malloc();                         \
        return result;                          \
    }

WRAP(malloc, (size_t size), (size))
WRAP(calloc, (size_t nmemb, size_t size), (nmemb, size))
WRAP(realloc, (void *ptr, size_t size), (ptr, size))

static inline void allocate(void)
{
    for (int i = 0; i < 100; i++) {
        void *volatile block = malloc(100);

        free(block);
    }
}

#endif
