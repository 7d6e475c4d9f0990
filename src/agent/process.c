/* The life of a process under the agent. */
#include "agent/agent.h"
#include "base/array.h"
#include "capture/agent_link.h"
#include "capture/heap_link.h"
#include "capture/lock_link.h"
#include "capture/module_table.h"
#include "capture/safety.h"
#include "capture/vdso_clock.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <unistd.h>

enum { PID_BITS = 22 };

struct sb_agent sb_agent;
SB_SELDOM_TOUCHED char sb_agent_object_paths[SB_EVENT_FAMILIES][PATH_MAX];

static bool attach_ring(const char *address)
{
    static char ring_entry[80] = SB_RING_VARIABLE "=";
    struct sb_capture *capture = &sb_agent.capture;
    char *cookie;

    if (strncmp(address, SB_PROTOCOL "/", strlen(SB_PROTOCOL "/")) != 0)
        return false;
    sb_agent.ring_id = (int)strtol(address + strlen(SB_PROTOCOL "/"), &cookie, 10);
    if (*cookie != ':' || strlen(ring_entry) + strlen(address) >= sizeof ring_entry ||
        sb_ring_attach(&capture->ring, sb_agent.ring_id, &sb_agent.recorder_pid) != 0)
        return false;

    const struct sb_ring_settings *settings = sb_agent_settings();
    capture->period_ns = settings->period_ns;
    capture->tick_ns = settings->tick_ns;
    if (settings->cookie != strtoull(cookie + 1, NULL, 10) || !capture->period_ns ||
        !capture->tick_ns) {
        sb_ring_deinit(&capture->ring);
        return false;
    }
    capture->perf_signals = settings->perf_signals;
    capture->sends_modules = true;
    capture->takes_new_threads = !settings->has_no_timers;
    capture->image.in_other_pid_namespace = sb_agent.recorder_pid == 0;
    capture->image.reserved_signal = SB_AGENT_SIGNAL;
    sb_host.kernel_copy = settings->kernel_copy;
    /* The program may overwrite its environment, as those that set their title do. */
    stpcpy(ring_entry + strlen(ring_entry), address);
    sb_agent.preload.ring_entry = ring_entry;
    sb_filters_entry(settings->filter_count, sb_agent.preload.filters_entry);
    return true;
}

static void begin_image(void)
{
    struct sb_image_info *image = &sb_agent.capture.image;

    sb_host_identify();
    image->pid = sb_host.pid;
    image->id = ++sb_agent_settings()->image_count;
    image->proof_address = (uintptr_t)&sb_agent.proof;
    image->start_up_ns = 0;
    sb_agent.proof = sb_agent_settings()->cookie + image->id;
    sb_agent.capture.epoch_sent = 0;
}

static _Atomic uint64_t *exec_time_slot(void)
{
    return &sb_agent_settings()->exec_times[(unsigned)sb_host.pid % SB_RECENT_EXECS];
}

/* The thread's clock has been running since the fork, through any earlier program. */
static uint64_t measure_start_up_ns(void)
{
    uint64_t now_ns = sb_vdso_clock_ns(CLOCK_THREAD_CPUTIME_ID), slot = *exec_time_slot();
    uint64_t exec_ns =
        slot % (1 << PID_BITS) == (uint64_t)sb_host.pid ? (slot >> PID_BITS) << 10 : 0;

    *exec_time_slot() = 0;
    return exec_ns <= now_ns ? now_ns - exec_ns : 0;
}

void sb_agent_settle(bool execs)
{
    if (!sb_agent.is_sampling || !sb_host_is_own_process())
        return;
    uint32_t tid = (uint32_t)SB_SYSCALL(SYS_gettid);

    for (struct sb_target *target = sb_targets_near(tid); target; target = target->next) {
        if (!sb_target_enter(target, tid))
            continue;
        uint64_t cpu_ns = sb_target_settle(target);
        if (execs)
            *exec_time_slot() = cpu_ns >> 10 << PID_BITS | (uint64_t)sb_host.pid;
        sb_target_leave(target);
    }
}

static void connect_objects(void)
{
    struct sb_capture *capture = &sb_agent.capture;

    if (sb_agent.preload.leading_paths[SB_FAMILY_HEAP] && sb_heap_link())
        sb_heap_link()->connect(SB_OUTLET_AGENT, sb_event_outlet_open(SB_FAMILY_HEAP, capture));
    if (sb_agent.preload.leading_paths[SB_FAMILY_LOCKS] && sb_lock_link())
        sb_lock_link()->connect(SB_OUTLET_AGENT, sb_event_outlet_open(SB_FAMILY_LOCKS, capture),
                                sb_ring_annex(&capture->ring), capture->image.id);
}

/* A program that goes without the object, as a sanitized one does, still passes it on. */
static void find_object(enum sb_event_family family, const void *link, const char *file)
{
    const char *agent_path = sb_agent.preload.agent_path, *slash = strrchr(agent_path, '/');
    char *path = sb_agent_object_paths[family];
    Dl_info object;

    if (sb_agent_settings()->events[family].interval == 0)
        return;
    if (link && dladdr(link, &object)) {
        sb_agent.preload.leading_paths[family] = object.dli_fname;
    } else if (slash && strlen(agent_path) + strlen(file) < PATH_MAX) {
        stpcpy(mempcpy(path, agent_path, (size_t)(slash + 1 - agent_path)), file);
        if (SB_SYSCALL(SYS_faccessat, AT_FDCWD, path, R_OK) == 0)
            sb_agent.preload.leading_paths[family] = path;
    }
}

void sb_agent_follow_child(void)
{
    if (!sb_agent.is_sampling)
        return;
    /* A pending timer signal stays with the parent, so nothing interrupts this. */
    sb_captures_forget();
    begin_image();
    sb_agent.capture.image.in_other_pid_namespace |= SB_SYSCALL(SYS_getppid) == 0;
    /* Most children exec or exit at once. The others introduce themselves with their first sample.
     */
    if (sb_agent_settings()->eager_modules)
        sb_capture_send_image(&sb_agent.capture);
    if (sb_capture_start(&sb_agent.capture))
        sb_captures_begin_thread((uint32_t)sb_host.pid, 0);
    connect_objects();
}

static void hand_over(enum sb_obstacle obstacle)
{
    /* Yama would let only the recorder itself trace us, not the helper that does. */
    SB_SYSCALL(SYS_prctl, PR_SET_PTRACER, sb_agent.recorder_pid);
    if (sb_agent.capture.epoch_sent == 0)
        sb_capture_send_image(&sb_agent.capture);
    sb_capture_request(&sb_agent.capture, SB_REQUEST_HAND_OVER, sb_host.pid, obstacle);
}

void sb_agent_retire(enum sb_obstacle obstacle)
{
    bool was_sampling = atomic_exchange(&sb_agent.is_sampling, false);

    sb_captures_retire();
    if (was_sampling)
        hand_over(obstacle);
}

void sb_agent_fit_address_limit(uint64_t limit_bytes)
{
    struct sb_ring *ring = &sb_agent.capture.ring;

    if (!sb_is_much_of_address_limit(ring->size_bytes, limit_bytes))
        return;
    sb_ring_narrow(ring);
    sb_captures_wait_for_handlers();
    sb_ring_unmap_unusable(ring);
    if (sb_agent.is_sampling && sb_is_much_of_address_limit(ring->size_bytes, limit_bytes))
        sb_agent_retire(SB_OBSTACLE_ADDRESS_LIMIT);
}

/* The first stack holds argc, the arguments, NULL and the environment. A copy of the environment
 * lies elsewhere, and the recorder then asks /proc. */
static void find_arguments(char *const environment[])
{
    char *const *lowest = __builtin_frame_address(0), *const *end = environment - 1,
                *const *first = end;

    if (environment <= lowest || (uintptr_t)environment >= getauxval(AT_RANDOM))
        return;
    while (first > lowest && (uintptr_t)first[-1] > (uintptr_t)environment)
        first--;
    if (first == end || (uintptr_t)first[-1] != (uintptr_t)(end - first) || end[-1] < *first)
        return;
    size_t size_bytes = (size_t)(end[-1] - *first) + strlen(end[-1]) + 1;

    sb_agent.capture.arguments = *first;
    sb_agent.capture.arguments_bytes = SB_MIN(size_bytes, (size_t)SB_ARGUMENTS_MAX_BYTES);
}

static enum sb_obstacle find_obstacle(void)
{
    uint64_t limit_bytes = sb_address_limit_bytes();

    sb_agent_fit_address_limit(limit_bytes);
    unsigned own_calls = sb_program_own_calls(sb_agent_settings()->known_programs);

    if ((own_calls & SB_CALLS_IO_URING) || (sb_agent_settings()->has_tracers && sb_is_traced()))
        sb_captures_time_user_only();
    if (own_calls & SB_CALLS_SECCOMP)
        return SB_OBSTACLE_SANDBOX;
    if (sb_is_much_of_address_limit(sb_agent.capture.ring.size_bytes, limit_bytes))
        return SB_OBSTACLE_ADDRESS_LIMIT;
    return own_calls & SB_CALLS_ABOUT_SIGNALS ? SB_OBSTACLE_OWN_SIGNAL_CALLS : SB_OBSTACLE_NONE;
}

void sb_agent_begin(char *const environment[])
{
    struct sb_capture *capture = &sb_agent.capture;
    Dl_info self;

    if (sb_environment_hides_filter(environment) || sb_is_emulated(environment) ||
        sb_program_needs_no_library() || !dladdr(&sb_agent, &self) ||
        !attach_ring(sb_environment_ring(environment)))
        return;
    sb_agent.preload.agent_path = self.dli_fname;
    find_object(SB_FAMILY_HEAP, sb_heap_link(), SB_HEAP_FILE);
    find_object(SB_FAMILY_LOCKS, sb_lock_link(), SB_LOCKS_FILE);
    sb_host.signal = SB_AGENT_SIGNAL;
    SB_SYSCALL(SYS_prctl, PR_GET_NAME, capture->image.name);
    begin_image();
    if (sb_agent_settings()->wants_arguments)
        find_arguments(environment);
    sb_module_table_update();

    enum sb_obstacle obstacle = find_obstacle();

    capture->image.start_up_ns = measure_start_up_ns();
    if (obstacle) {
        hand_over(obstacle);
        if (obstacle == SB_OBSTACLE_SANDBOX)
            sb_host.is_retired = true;
    } else if (pthread_atfork(NULL, NULL, sb_agent_follow_child) == 0 &&
               sb_capture_start(capture)) {
        sb_agent.is_sampling = true;
        sb_capture_send_image(capture);
        /* It may have been inherited blocked. */
        sb_signal_mask(SIG_UNBLOCK, SB_SIGNAL_BIT(SB_AGENT_SIGNAL));
        sb_wrappers_start(capture->takes_new_threads);
        connect_objects();
    }
}
