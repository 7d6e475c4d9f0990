/* Drains an agent's ring, and serves its requests. */
#include "base/clock.h"
#include "capture/target.h"
#include "record/agent/source_state.h"

#include <linux/futex.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Drains are as rare as the ring allows: waking costs more than a walk, and a batch runs warm. */
#define MIN_DRAIN_INTERVAL_NS (2 * SB_NS_PER_MS)
#define SWEEP_INTERVAL_NS (200 * SB_NS_PER_MS)

enum { CROWDED_THREADS = 64, CROWDED_NICENESS = -20 };

/* The ring is the target's to write, and a process in a time namespace has another clock. */
static bool make_plausible(const struct sb_agent_source *agent, struct sb_snapshot *snapshot,
                           uint64_t now_ns)
{
    if (snapshot->time_ns < agent->start_ns || snapshot->time_ns > now_ns)
        snapshot->time_ns = now_ns;
    return snapshot->weight_ns <=
           now_ns - agent->start_ns + 2 * agent->recording->period_ns + SB_NS_PER_S / 10;
}

static int read_sample(struct sb_agent_source *agent, const struct sb_record *header,
                       const void *bytes)
{
    struct sb_recording *recording = agent->recording;
    struct sb_sample_info info;
    struct sb_snapshot snapshot;
    struct sb_walked walked;
    const struct sb_image *image = NULL;

    if (sb_sample_record_read(header, bytes, &info, &snapshot) &&
        make_plausible(agent, &snapshot, sb_now_ns()))
        image = sb_images_find(&agent->images, (uint32_t)(info.tag >> 32));
    /* Against other modules than its own, a sample could get wrong names. */
    if (!image || info.tag != sb_image_tag(image->id, image->epoch)) {
        recording->lost_samples++;
        return 0;
    }
    if ((info.flags & SB_SAMPLE_WANTS_PERF) && agent->may_use_perf && !recording->ended)
        sb_perf_clocks_add(&agent->perf_clocks, image, snapshot.tid);
    if ((info.flags & SB_SAMPLE_PERF_CLOCK) && strcmp(recording->clock, "timer") == 0)
        recording->clock = "perf";
    int result = sb_recording_add_snapshot(recording, image->process, &snapshot, &walked);
    if (result == 0 && walked.end == SB_WALK_STACK_CUT && (info.flags & SB_SAMPLE_FOREIGN_STACK))
        sb_sample_record_copy_more(&agent->ring, &snapshot);
    return result;
}

static void serve_request(struct sb_agent_source *agent, const struct sb_record *header,
                          const void *bytes)
{
    struct sb_agent_settings *settings = sb_agent_settings(&agent->ring);

    if (header->size_bytes < sizeof(struct sb_request_record))
        return;
    struct sb_request_record record = *(const volatile struct sb_request_record *)bytes;
    const struct sb_image *image = sb_images_find(&agent->images, record.image);
    int pid = record.subject == 0 && image ? image->process->pid : record.subject;
    /* The target must not be able to point us at somebody else's process. */
    if (record.request == SB_REQUEST_HAND_OVER &&
        sb_process_is_descendant(agent->recording, pid, NULL))
        sb_recording_hand_over(agent->recording, pid);
    else if (record.request == SB_REQUEST_COUNT_SETUID)
        agent->recording->unentered_count++;
    else if (record.request == SB_REQUEST_DROP_PERF)
        sb_perf_clocks_remove(&agent->perf_clocks, pid);
    else if (record.request == SB_REQUEST_JOIN_RING)
        sb_agent_source_join(agent, record.subject);
    settings->requests_served++;
    settings->recorder_is_slow = false;
    syscall(SYS_futex, &settings->requests_served, FUTEX_WAKE, INT_MAX);
}

static void read_record(void *context, const struct sb_record *header, const void *bytes)
{
    struct sb_agent_source *agent = context;
    int result = 0;

    if (header->type == SB_RECORD_IMAGE) {
        agent->recording->agent_is_used = true;
        result = sb_images_read_record(&agent->images, agent->recording, header, bytes);
    } else if (header->type == SB_RECORD_REQUEST) {
        serve_request(agent, header, bytes);
    } else {
        result = read_sample(agent, header, bytes);
    }
    if (result != 0)
        agent->failure = result;
}

static size_t drain(struct sb_agent_source *agent)
{
    agent->failure = 0;
    size_t read_bytes = sb_ring_drain(&agent->ring, read_record, agent);

    agent->recording->lost_samples +=
        (uint32_t)atomic_exchange(&agent->ring.shared->lost_samples, 0);
    return read_bytes;
}

/* A short wait also lets the recorder open a program's files before they are deleted. */
static uint64_t longest_drain_interval_ns(const struct sb_recording *recording)
{
    return SB_MIN(64 * SB_MAX(recording->period_ns, SB_NS_PER_MS), SWEEP_INTERVAL_NS);
}

static int catch_up(struct sb_source *source, struct sb_recording *recording)
{
    struct sb_agent_source *agent = (struct sb_agent_source *)source;

    (void)recording;
    drain(agent);
    return agent->failure;
}

static int flush(struct sb_source *source, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_agent_source *agent = (struct sb_agent_source *)source;
    int64_t carried_ns = agent->ring.shared->carried_ns;

    (void)now_ns;
    drain(agent);
    /* The window is about to be squared with the kernel's total, which settles what was carried. */
    agent->ring.shared->carried_ns -= carried_ns;
    sb_agent_settings(&agent->ring)->thinned_ns = 0;
    if (carried_ns < 0)
        recording->overcharged_ns += -(uint64_t)carried_ns;
    if (sb_agent_settings(&agent->ring)->was_sandboxed)
        sb_recording_note(recording,
                          "a process gave itself a seccomp filter that forbids sampling; "
                          "its time from then on is under [unsampled]");
    return agent->failure;
}

static bool is_abandoned(const struct sb_agent_source *agent)
{
    struct shmid_ds segment;

    return agent->joined_id >= 0 && agent->images.list.count == 0 &&
           (shmctl(agent->joined_id, IPC_STAT, &segment) != 0 || segment.shm_nattch <= 1);
}

static int serve(struct sb_source *source, struct sb_recording *recording, uint64_t now_ns)
{
    struct sb_agent_source *agent = (struct sb_agent_source *)source;
    /* A writer wakes us when a quarter of the lanes are full; aim well below that. */
    size_t batch_bytes = sb_ring_open_lanes(&agent->ring) * (size_t)SB_RING_LANE_BYTES / 8;
    bool sweep = now_ns >= agent->next_sweep_ns;

    sb_ring_bell_silence(&agent->bell);
    /* Among thousands of busy threads our fair share is too little. Most users may not do this. */
    if (agent->ring.shared->most_threads > CROWDED_THREADS && !agent->asked_for_priority) {
        agent->asked_for_priority = true;
        setpriority(PRIO_PROCESS, 0, CROWDED_NICENESS);
    }
    /* What a process left in its former ring comes first. */
    if (agent->joined_id >= 0 && agent->images.list.count == 0)
        sb_recording_catch_up(recording);
    if (sweep)
        sb_images_mark_ended(&agent->images);
    size_t read_bytes = drain(agent);
    sb_agent_settings(&agent->ring)->perf_is_rationed =
        sb_perf_clocks_are_rationed(&agent->perf_clocks, now_ns);
    if (sweep) {
        sb_images_remove_ended(&agent->images, recording);
        sb_perf_clocks_sweep(&agent->perf_clocks);
        agent->next_sweep_ns = now_ns + SWEEP_INTERVAL_NS;
        if (is_abandoned(agent)) {
            flush(source, recording, now_ns);
            source->is_spent = agent->images.list.count == 0;
        }
    }
    if (read_bytes > batch_bytes)
        agent->drain_interval_ns = SB_MAX(agent->drain_interval_ns / 2, MIN_DRAIN_INTERVAL_NS);
    else if (read_bytes < batch_bytes / 2 && now_ns >= source->next_ns)
        agent->drain_interval_ns =
            SB_MIN(agent->drain_interval_ns * 2, longest_drain_interval_ns(recording));
    source->next_ns = now_ns + agent->drain_interval_ns;
    source->slack_ns = agent->joined_id >= 0 ? agent->drain_interval_ns / 2 : 0;
    return agent->failure;
}

static void pause_sampling(struct sb_source *source, struct sb_recording *recording)
{
    struct sb_agent_source *agent = (struct sb_agent_source *)source;

    agent->ring.shared->paused = recording->paused;
    sb_perf_clocks_pause(&agent->perf_clocks, recording->paused);
}

static void forget(struct sb_source *source, struct sb_recording *recording,
                   struct sb_process *process)
{
    struct sb_agent_source *agent = (struct sb_agent_source *)source;

    (void)recording;
    if (process->owner != source)
        return;
    sb_perf_clocks_remove(&agent->perf_clocks, process->pid);
    sb_images_forget(&agent->images, process);
}

void sb_agent_serve_init(struct sb_agent_source *agent)
{
    agent->source = (struct sb_source){
        .serve = serve,
        .catch_up = catch_up,
        .flush = flush,
        .pause = pause_sampling,
        .forget = forget,
    };
    agent->drain_interval_ns = MIN_DRAIN_INTERVAL_NS;
}
