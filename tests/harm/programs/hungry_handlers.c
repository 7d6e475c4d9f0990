/* An SA_ONSTACK handler in a thread with no alternate stack has all of that thread's stack. */
#include "scenario.h"

enum { USED_BYTES = 2048 * KIB, BLOCKS = 16, BLOCK_BYTES = 256 * KIB };

void stop_profiling(void) __attribute__((weak));

static char *volatile callers_frame;
static volatile size_t appetite_bytes = USED_BYTES;
static volatile bool works = true;

FRAME static int descend(size_t bytes)
{
    char frame[KIB];

    memset(frame, 0x3c, sizeof frame);
    __asm__ volatile("" : : "r"(frame) : "memory");
    return (bytes > sizeof frame ? descend(bytes - sizeof frame) : 0) + frame[1];
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    descend(appetite_bytes);
    /* Only the wrappers can tell the kernel's choice of our stack for this handler from that for a
     * sample. Without them it has as much room, elsewhere. */
    CHECK(getenv("WITHOUT_WRAPPERS") ||
          (uintptr_t)callers_frame - (uintptr_t)__builtin_frame_address(0) < 64 * KIB);
    if (works)
        hot(WORK_MS);
}

/* It runs ahead of every constructor, and so before any profiler has started. */
static void install_early(void)
{
    handle(SIGUSR2, on_signal, SA_ONSTACK);
}
__attribute__((section(".preinit_array"), used)) static void (*early)(void) = install_early;

/* Blocks this large are mapped, next to whatever the profiler has mapped. */
static void provoke(int number)
{
    char *blocks[BLOCKS];

    warm_up();
    for (int i = 0; i < BLOCKS; i++)
        CHECK(blocks[i] = calloc(1, BLOCK_BYTES));
    callers_frame = __builtin_frame_address(0);
    CHECK(raise(number) == 0);
    for (int i = 0; i < BLOCKS; i++) {
        CHECK(is_filled_with(blocks[i], 0, BLOCK_BYTES));
        free(blocks[i]);
    }
}

static void in_main(void)
{
    handle(SIGUSR1, on_signal, SA_ONSTACK);
    provoke(SIGUSR1);
}

static void in_new_thread(void)
{
    in_thread(in_main);
}

static void installed_early(void)
{
    provoke(SIGUSR2);
}

static void after_stop(void)
{
    hot(WORK_MS);
    if (stop_profiling)
        stop_profiling();
    works = false;
    in_main();
}

static void installed_by_syscall(void)
{
    struct kernel_action action;

    CHECK(syscall(SYS_rt_sigaction, SIGUSR2, NULL, &action, sizeof action.mask) == 0);
    CHECK(syscall(SYS_rt_sigaction, SIGUSR1, &action, NULL, sizeof action.mask) == 0);
    provoke(SIGUSR1);
}

/* Dies of SIGSEGV, rather than running on into other memory. */
static void without_end(void)
{
    CHECK(setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) == 0);
    hot(WORK_MS);
    appetite_bytes = SIZE_MAX;
    in_new_thread();
}

RUN_ONE_OF(SCENARIO(in_main), SCENARIO(in_new_thread), SCENARIO(installed_early),
           SCENARIO(after_stop), SCENARIO(installed_by_syscall), SCENARIO(without_end))
