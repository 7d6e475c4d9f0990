/* Usage: modes kernel|crowd MS. Prints what the kernel has counted, in milliseconds. */
#include "measure.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>

static char from[1 << 20], to[1 << 20];
static uint64_t total_ns, queued_ns;

static uint64_t used_ns(void)
{
    struct timespec used;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (uint64_t)used.tv_sec * 1000000000 + (uint64_t)used.tv_nsec;
}

NAMED static void computes(void)
{
    for (volatile int i = 0; i < 200000; i = i + 1)
        continue;
}

NAMED static void copies(void)
{
    memcpy(to, from, sizeof to);
    __asm__ volatile("" : : "r"(to), "r"(from) : "memory");
}

NAMED static void touches(volatile char *pages, size_t size_bytes)
{
    for (size_t at = 0; at < size_bytes; at += 4096)
        pages[at] = 1;
}

/* Some CPUs clear memory so fast that fewer reads would get only a handful of ticks. */
NAMED static void reads(int zeros)
{
    for (int i = 0; i < 32; i++)
        read(zeros, to, sizeof to);
}

static void use_the_kernel(void)
{
    const size_t size_bytes = 2 << 20;
    char *pages =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int zeros = open("/dev/zero", O_RDONLY);
    struct rusage usage;

    madvise(pages, size_bytes, MADV_NOHUGEPAGE);
    while (used_ns() < total_ns) {
        switch (rand() % 4) {
        case 0:
            computes();
            break;
        case 1:
            for (int i = 0; i < 8; i++)
                copies();
            break;
        case 2:
            touches(pages, size_bytes);
            madvise(pages, size_bytes, MADV_DONTNEED);
            break;
        default:
            reads(zeros);
        }
    }
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld %ld\n", usage.ru_utime.tv_sec * 1000 + usage.ru_utime.tv_usec / 1000,
           usage.ru_stime.tv_sec * 1000 + usage.ru_stime.tv_usec / 1000);
}

static void *compete(void *unused)
{
    unsigned long long waited = 0;

    while (used_ns() < total_ns)
        computes();
    FILE *account = fopen("/proc/thread-self/schedstat", "r");
    if (!account || fscanf(account, "%*u %llu", &waited) != 1)
        exit(1);
    fclose(account);
    __atomic_fetch_add(&queued_ns, waited, __ATOMIC_SEQ_CST);
    return unused;
}

static void crowd_one_cpu(void)
{
    pthread_t threads[3];
    cpu_set_t one;

    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    sched_setaffinity(0, sizeof one, &one);
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, compete, NULL);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    printf("%llu %llu\n", (unsigned long long)(3 * total_ns / 1000000),
           (unsigned long long)(queued_ns / 1000000));
}

#ifdef EMBEDS
#include <stackbeat/always_on.h>
#endif

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    int is_crowd = strcmp(words[1], "crowd") == 0;

    total_ns = strtoull(words[2], NULL, 10) * 1000000;
#ifdef EMBEDS
    const struct stackbeat_always_on_options options = {
        .size = sizeof options,
        .clock = is_crowd ? STACKBEAT_CLOCK_WALL : STACKBEAT_CLOCK_CPU,
        .interval_ns = is_crowd ? 10000000 : 1000000,
        .window_ns = 600000000000,
    };

    if (stackbeat_always_on_start("spool", &options) != 0)
        return 1;
#endif
    (is_crowd ? crowd_one_cpu : use_the_kernel)();
    return 0;
}
