#include "base/clock.h"
#include "base/procfs.h"
#include "capture/blocked.h"

#include <errno.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

static const char marker[] = "at the far end of the frame";

struct sleeper {
    int commands[2];
    size_t frame_bytes;
    pthread_t thread;
    _Atomic uint32_t tid;
    uint64_t marker_address;
};

/* Sleeps in read() until the pipe closes, and once more for each byte sent. */
static void *sleep_on_pipe(void *context)
{
    struct sleeper *sleeper = context;
    char *frame = alloca(sleeper->frame_bytes), byte;
    char *far_end = frame + sleeper->frame_bytes - sizeof marker;

    memcpy(far_end, marker, sizeof marker);
    prctl(PR_SET_NAME, "a) sleeper (");
    sleeper->marker_address = (uintptr_t)far_end;
    sleeper->tid = (uint32_t)syscall(SYS_gettid);
    while (read(sleeper->commands[0], &byte, 1) == 1)
        continue;
    return NULL;
}

static void start(struct sleeper *sleeper, size_t frame_bytes)
{
    pthread_attr_t attributes;

    *sleeper = (struct sleeper){ .frame_bytes = frame_bytes };
    assert_int_equal(pipe(sleeper->commands), 0);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 2 << 20);
    assert_int_equal(pthread_create(&sleeper->thread, &attributes, sleep_on_pipe, sleeper), 0);
    pthread_attr_destroy(&attributes);
    while (!sleeper->tid)
        usleep(1000);
}

static void stop(struct sleeper *sleeper)
{
    close(sleeper->commands[1]);
    pthread_join(sleeper->thread, NULL);
    close(sleeper->commands[0]);
}

/* Looks until the result is the wanted one, which takes as long as the scheduler likes. */
static void await(int wanted, struct sb_blocked_thread *thread, struct sb_stack_reader *reader,
                  uint64_t now_ns, struct sb_snapshot *out)
{
    int state = 0;

    for (int i = 0; i < 10000; i++) {
        if ((state = sb_blocked_thread_look(thread, reader, now_ns, out)) == wanted)
            break;
        usleep(1000);
    }
    assert_int_equal(state, wanted);
}

static bool holds_marker(const struct sb_snapshot *snapshot, const struct sleeper *sleeper)
{
    const struct sb_stack_copy *stack = &snapshot->stacks[0];
    uint64_t offset = sleeper->marker_address - stack->address;

    return offset + sizeof marker <= stack->size_bytes &&
           memcmp(stack->bytes + offset, marker, sizeof marker) == 0;
}

static int lowest_free_descriptor(void)
{
    int descriptor = dup(STDERR_FILENO);

    close(descriptor);
    return descriptor;
}

/* The state is the pid to read by: 0 for the way that the library uses. */
static void reads_a_sleeper_once_for_each_sleep(void **state)
{
    int pid = *(int *)*state;
    struct sb_stack_reader reader;
    struct sb_blocked_thread thread;
    struct sb_snapshot snapshot;
    struct sleeper sleeper;

    start(&sleeper, 256);
    int free_descriptor = lowest_free_descriptor();
    sb_stack_reader_init(&reader, pid);
    sb_blocked_thread_init(&thread, sleeper.tid, 1000);
    await(SB_THREAD_READ, &thread, &reader, 1000, &snapshot);
    assert_true(snapshot.blocked);
    assert_string_equal(snapshot.thread_name, "a) sleeper (");
    assert_true(holds_marker(&snapshot, &sleeper));
    assert_true(snapshot.registers.known & SB_REG_BIT(SB_REG_PC));
    assert_false(snapshot.registers.known & SB_REG_BIT(SB_REG_FP));
    if (pid == 0)
        assert_int_equal(lowest_free_descriptor(), free_descriptor);

    assert_int_equal(sb_blocked_thread_look(&thread, &reader, 8000, &snapshot),
                     SB_THREAD_UNCHANGED);
    assert_int_equal(snapshot.value, 7000);

    assert_int_equal(write(sleeper.commands[1], "", 1), 1);
    await(SB_THREAD_READ, &thread, &reader, 9000, &snapshot);
    stop(&sleeper);
    await(-ESRCH, &thread, &reader, 9000, &snapshot);
    sb_blocked_thread_deinit(&thread);
    sb_stack_reader_deinit(&reader);
}

static void widens_the_copy_to_the_end_of_the_stack_and_no_further(void **state)
{
    struct sb_stack_reader reader;
    struct sb_blocked_thread thread;
    struct sb_snapshot snapshot;
    struct sleeper sleeper;
    int widenings = 0;

    start(&sleeper, 300 << 10);
    sb_stack_reader_init(&reader, *(int *)*state);
    sb_blocked_thread_init(&thread, sleeper.tid, 0);
    await(SB_THREAD_READ, &thread, &reader, 0, &snapshot);
    assert_false(holds_marker(&snapshot, &sleeper));
    sb_blocked_thread_forget_stack(&thread);
    do {
        assert_int_equal(sb_blocked_thread_look(&thread, &reader, 500, &snapshot), SB_THREAD_READ);
        assert_int_equal(snapshot.value, 500);
    } while (++widenings < 100 && sb_blocked_thread_widen(&thread, &reader));
    assert_in_range(widenings, 5, 12);
    assert_true(holds_marker(&snapshot, &sleeper));
    stop(&sleeper);
    sb_blocked_thread_deinit(&thread);
    sb_stack_reader_deinit(&reader);
}

static void stays_inside_the_mapping_and_survives_any_address(void **state)
{
    size_t page = (size_t)getpagesize();
    char *memory = mmap(NULL, 3 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    const uint64_t stack = (uintptr_t)memory + page;
    const uint64_t nowhere[] = { 0, stack - 8, stack + page, UINT64_MAX - 7 };
    struct sb_stack_window window = { 0 };
    struct sb_stack_reader reader;
    struct sb_stack_copy copy;

    mprotect(memory + page, page, PROT_READ | PROT_WRITE);
    sb_stack_reader_init(&reader, *(int *)*state);
    assert_int_equal(sb_stack_reader_copy(&reader, 0, stack + 8, &window, &copy), 0);
    assert_true(copy.address >= stack && copy.address <= stack + 8);
    assert_int_equal(copy.address + copy.size_bytes, stack + page);
    for (size_t i = 0; i < SB_COUNT_OF(nowhere); i++) {
        assert_int_equal(sb_stack_reader_copy(&reader, 0, nowhere[i], &window, &copy), 0);
        assert_int_equal(copy.size_bytes, 0);
    }
    sb_stack_reader_deinit(&reader);
    munmap(memory, 3 * page);
}

static void a_long_sleeper_is_seldom_looked_at_and_keeps_its_weight(void **state)
{
    const uint64_t minute_ns = 60 * SB_NS_PER_S;
    struct sb_stack_reader reader;
    struct sb_blocked_thread thread;
    struct sb_snapshot snapshot;
    struct sleeper sleeper;
    uint64_t weight_ns = 0;
    int looks = 0;

    start(&sleeper, 256);
    sb_stack_reader_init(&reader, *(int *)*state);
    sb_blocked_thread_init(&thread, sleeper.tid, 0);
    await(SB_THREAD_READ, &thread, &reader, 0, &snapshot);
    for (uint64_t now_ns = 0; now_ns <= minute_ns; now_ns += 10 * SB_NS_PER_MS) {
        if (now_ns < minute_ns && !sb_blocked_thread_is_due(&thread, now_ns))
            continue;
        assert_int_equal(sb_blocked_thread_look(&thread, &reader, now_ns, &snapshot),
                         SB_THREAD_UNCHANGED);
        weight_ns += snapshot.value;
        looks++;
    }
    assert_int_equal(weight_ns, minute_ns);
    assert_in_range(looks, 120, 300);
    stop(&sleeper);
    sb_blocked_thread_deinit(&thread);
    sb_stack_reader_deinit(&reader);
}

static void lists_threads_and_reads_awkward_names(void **state)
{
    int pid = *(int *)*state;
    struct sb_procfs_stat stat;
    struct sleeper sleeper;
    sb_id_list tids = { 0 };
    bool is_listed = false;

    start(&sleeper, 256);
    assert_int_equal(sb_procfs_list_threads(pid, &tids), 0);
    for (size_t i = 0; i < tids.count; i++)
        is_listed |= tids.items[i] == sleeper.tid;
    assert_true(is_listed);
    assert_in_range(sb_procfs_count_threads(pid), 2, tids.count);
    assert_int_equal(sb_procfs_read_stat(pid, sleeper.tid, &stat), 0);
    assert_string_equal(stat.name, "a) sleeper (");
    assert_in_range((uintptr_t)sleep_on_pipe, stat.code_start, stat.code_end);
    assert_int_equal(sb_procfs_list_threads(INT32_MAX, &tids), -ESRCH);
    stop(&sleeper);
    free(tids.items);
}

int main(void)
{
    int own = 0, by_pid = getpid();
#define BOTH_WAYS(test) \
    cmocka_unit_test_prestate(test, &own), cmocka_unit_test_prestate(test, &by_pid)
    const struct CMUnitTest tests[] = {
        BOTH_WAYS(reads_a_sleeper_once_for_each_sleep),
        BOTH_WAYS(widens_the_copy_to_the_end_of_the_stack_and_no_further),
        BOTH_WAYS(stays_inside_the_mapping_and_survives_any_address),
        BOTH_WAYS(a_long_sleeper_is_seldom_looked_at_and_keeps_its_weight),
        BOTH_WAYS(lists_threads_and_reads_awkward_names),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
