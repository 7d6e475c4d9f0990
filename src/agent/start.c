/* The agent's entry points: for the loader, for the wrappers, and for a program's library. */
#include "agent/agent.h"
#include "agent/process_calls.h"
#include "base/clock.h"
#include "capture/agent_link.h"
#include "capture/vdso_clock.h"

#include <errno.h>
#include <unistd.h>

/* Changes also go out unasked, so that the recorder opens a file before it can be replaced, but
 * not so often that a program that loads and unloads all the time fills the ring. */
#define UNASKED_INTERVAL_NS (20 * SB_NS_PER_MS)

/* With two copies of the agent loaded, only the first may sample. */
static bool is_first_copy(void)
{
    Dl_info first, self;

    return dladdr(dlsym(RTLD_DEFAULT, SB_CARRY_LABELS_SYMBOL), &first) &&
           dladdr((void *)is_first_copy, &self) && first.dli_fbase == self.dli_fbase;
}

__attribute__((constructor)) static void start(void)
{
    static bool tried;

    if (tried)
        return;
    tried = true;

    int saved_errno = errno;
    sb_wrappers_prepare();
    sb_agent_prepare_process_calls();
    sb_agent_prepare_exec();
    sb_agent_prepare_users();

    char **environment = sb_host_environment();
    if (sb_environment_ring(environment)[0] && is_first_copy())
        sb_agent_begin(environment);
    errno = saved_errno;
}

__attribute__((destructor)) static void end(void)
{
    sb_agent_settle(false);
}

static void send_modules(void)
{
    static _Atomic uint64_t next_unasked_ns;
    static _Atomic unsigned burst;
    uint64_t now_ns = sb_vdso_clock_ns(CLOCK_MONOTONIC);

    if (now_ns >= next_unasked_ns) {
        next_unasked_ns = now_ns + UNASKED_INTERVAL_NS;
        burst = 0;
    }
    if (burst++ < (sb_agent_settings()->eager_modules ? 64U : 8U))
        sb_capture_send_image(&sb_agent.capture);
}

static bool tolerates_filter(const void *filter, sb_filter_test *allows)
{
    if (sb_host.kernel_copy == SB_KERNEL_COPY_FORBIDDEN)
        sb_agent_settings()->kernel_copy = SB_KERNEL_COPY_FORBIDDEN;
    if (!allows(filter, SYS_shmget) || !allows(filter, SYS_mremap))
        sb_agent_settings()->may_not_move = true;
    return true;
}

static void retire(void)
{
    sb_agent_retire(SB_OBSTACLE_SANDBOX);
}

const struct sb_embedder sb_embedder = { start, tolerates_filter, retire, send_modules,
                                         sb_agent_system_call };

static size_t write_labels(void *write, int32_t tid, void *buffer, size_t room)
{
    (void)tid;
    return ((sb_labels_writer *)write)(buffer, room);
}

SB_EXPORT sb_carry_labels_function stackbeat_agent_carry_labels_v1;
void stackbeat_agent_carry_labels_v1(sb_labels_writer *write)
{
    struct sb_hooks *hooks = &sb_agent.capture.hooks;

    hooks->items[SB_PART_LABELS] = (struct sb_hook){ write_labels, (void *)write, false };
    hooks->count = SB_PART_LABELS + 1;
}

static bool is_recorded(void)
{
    return sb_agent.is_sampling && sb_host_is_own_process();
}

static void publish_labels(const void *tables)
{
    sb_agent.capture.image.labels_address = (uintptr_t)tables;
    if (is_recorded())
        sb_capture_send_image(&sb_agent.capture);
}

static int send_message(enum sb_message message, const void *bytes, size_t size_bytes)
{
    if (!is_recorded())
        return -ENOTCONN;
    return sb_capture_send(&sb_agent.capture, message, bytes, size_bytes) ? 0 : -ENOBUFS;
}

static int write_event(const uint64_t registers[SB_REG_COUNT], const struct sb_event_type *event,
                       uint64_t value)
{
    int taken = sb_captures_write_event(registers, event, value);

    return taken > 0 ? 0 : taken ?: -ENOTCONN;
}

static void set_diverter(sb_sample_diverter *divert)
{
    sb_agent.capture.divert = divert;
}

SB_EXPORT sb_agent_link_function sb_get_agent_link __asm__(SB_AGENT_LINK_SYMBOL);
const struct sb_agent_link *sb_get_agent_link(void)
{
    static const struct sb_agent_link link = { publish_labels, send_message, write_event,
                                               set_diverter };

    start();
    return sb_agent.is_sampling ? &link : NULL;
}
