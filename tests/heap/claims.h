/* A program prints what a profile of every allocation holds for each of its functions. */
#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) \
    ((condition) ? (void)0 : (fprintf(stderr, "line %d: %s\n", __LINE__, #condition), abort()))

#ifdef __cplusplus
#define SITE extern "C" __attribute__((noinline)) void
#else
#define SITE __attribute__((noinline)) void
#endif

/* Keeps the compiler from removing an allocation. */
static inline void *used(void *block)
{
    static __thread void *volatile latest;

    latest = block;
    return latest;
}

static inline void claim(const char *function, long objects, long bytes, long kept_objects,
                         long kept_bytes)
{
    static char buffer[BUFSIZ];

    /* Otherwise the caller would allocate the buffer. */
    setvbuf(stdout, buffer, _IOLBF, sizeof buffer);
    printf("%s %ld %ld %ld %ld\n", function, objects, bytes, kept_objects, kept_bytes);
}

#define CLAIM(...) claim(__func__, __VA_ARGS__)
