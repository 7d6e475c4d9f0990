/* Preloaded into a program. A thousand times a second it copies the stack, and times libunwind's
 * unw_backtrace() in the same handler. At exit it times the walker on those copies, starting with
 * no CFI read, no rule cached and the CPU's caches cold. It writes a line to $WALK_RACE_OUTPUT:
 * samples, complete ones, frames, then nanoseconds for libunwind and for the walker. */
#define UNW_LOCAL_ONLY
#include "base/clock.h"
#include "base/prefetch.h"
#include "capture/cpu.h"
#include "unwind/walker.h"

#include <err.h>
#include <libunwind.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum { MAX_SAMPLES = 20000, MAX_FRAMES = 1024, COPY_BYTES = 1 << 30, SWEEP_BYTES = 128 << 20 };

extern void *__libc_stack_end;

static struct sb_snapshot snapshots[MAX_SAMPLES];
static size_t count, copied_bytes;
static unsigned char *copies;
static uint64_t libunwind_ns;
static timer_t timer;

static void on_tick(int number, siginfo_t *info, void *context)
{
    static void *frames[MAX_FRAMES];
    const uintptr_t low = sb_cpu_stack_pointer(context) - SB_RED_ZONE_BYTES;
    const size_t size = (uintptr_t)__libc_stack_end - low;

    (void)number, (void)info;
    if (count == MAX_SAMPLES || size > COPY_BYTES - copied_bytes)
        return;

    const uint64_t start_ns = sb_now_ns();

    unw_backtrace(frames, MAX_FRAMES);
    libunwind_ns += sb_now_ns() - start_ns;

    struct sb_snapshot *snapshot = &snapshots[count++];

    sb_cpu_save_registers(context, snapshot->registers.value);
    snapshot->registers.known = SB_REG_ALL;
    snapshot->stacks[0] = (struct sb_stack_copy){ low, size, copies + copied_bytes };
    memcpy(copies + copied_bytes, (void *)low, size);
    copied_bytes += size;
}

__attribute__((constructor)) static void start(void)
{
    const struct sigaction action = { .sa_sigaction = on_tick,
                                      .sa_flags = SA_SIGINFO | SA_RESTART };
    const struct itimerspec every_ms = { { 0, SB_NS_PER_MS }, { 0, SB_NS_PER_MS } };
    struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGPROF };

    copies = mmap(NULL, COPY_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGPROF, &action, NULL);
    timer_create(CLOCK_MONOTONIC, &event, &timer);
    timer_settime(timer, 0, &every_ms, NULL);
}

static void chill_caches(void)
{
    volatile char *bytes = malloc(SWEEP_BYTES);

    for (size_t i = 0; i < SWEEP_BYTES; i += 64)
        bytes[i] = 1;
}

__attribute__((destructor)) static void finish(void)
{
    struct sb_module_cache *cache;
    struct sb_address_space *space;
    struct sb_walker *walker;
    struct sb_walk walk;
    size_t complete = 0, frames = 0;

    timer_delete(timer);
    if (sb_module_cache_create(&cache) != 0 || sb_address_space_create(cache, &space) != 0)
        errx(1, "no memory");
    sb_module_cache_map_files(cache);
    if (sb_address_space_add_from_proc(space, 0) != 0)
        errx(1, "cannot read the maps");
    chill_caches();

    const uint64_t start_ns = sb_now_ns();

    if (sb_walker_create(&walker) != 0)
        errx(1, "no memory");
    for (size_t i = 0; i < count; i++) {
        /* As the readers of the rings do. */
        if (i + 1 < count)
            sb_prefetch(snapshots[i + 1].stacks[0].bytes, snapshots[i + 1].stacks[0].size_bytes);
        if (sb_walker_walk_chain(walker, space, NULL, &snapshots[i], &walk) != 0)
            break;
        complete += walk.end == SB_WALK_COMPLETE;
        frames += walk.frame_count;
    }

    const uint64_t walker_ns = sb_now_ns() - start_ns;
    FILE *output = fopen(getenv("WALK_RACE_OUTPUT"), "w");

    fprintf(output, "%zu %zu %zu %lu %lu\n", count, complete, frames, libunwind_ns, walker_ns);
    fclose(output);
}
