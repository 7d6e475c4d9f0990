/* Applies a feed's events to the recording: its processes, their modules and their samples. */
#ifndef SB_RECORD_ATTACH_PROCESSES_H
#define SB_RECORD_ATTACH_PROCESSES_H

#include "engine/recording.h"
#include "record/attach/feed.h"
#include "record/attach/kernel_frames.h"

struct sb_followed {
    int pid;
    struct sb_process *process; /* NULL once another source has put its own in that place */
    bool has_agent;             /* which samples it, and the processes that it starts */
    bool has_ended;
    bool stays; /* no other feed can take it over */
    uint64_t adopted_ns, sampled_ns;
    uint32_t judged_threads, early_samples; /* of late; see is_too_brief() */
};

enum { SB_NAMED_THREADS = 4096 };

struct sb_followed_set {
    struct sb_recording *recording;
    const struct sb_source *owner;
    struct sb_feed *feed;
    struct sb_kernel_frames *kernel; /* or NULL */
    bool yields_to_agent;
    /* Of recent programs whose agent has stepped aside. A fork keeps it, and an exec changes it. */
    uint64_t idle_agent_stacks[64];
    size_t idle_agent_count;
    SB_ARRAY(struct sb_followed) list;
    sb_id_list *births; /* if set, receives the id of each new thread */
    uint64_t sample_count;
    uint64_t cut_count;     /* of those, the ones that outgrew a copy which cannot be widened */
    bool has_missed_events; /* so that modules and names are in doubt */
    int failure;

    /* A cache, indexed by the low bits of the thread's id. */
    struct sb_named_thread {
        uint32_t tid;
        uint32_t early_samples_left;
        char name[SB_THREAD_NAME_BYTES];
    } names[SB_NAMED_THREADS];
};

/* The result is NULL, or valid until the set changes. */
struct sb_followed *sb_followed_find(const struct sb_followed_set *set, int pid);

/* Puts the process in the recording as /proc shows it now, in place of any with that pid. */
int sb_followed_take(struct sb_followed_set *set, int pid);

/* The same for one that the feed has just been asked to follow. What the feed has yet to tell of
 * its program until now is out of date. */
int sb_followed_adopt(struct sb_followed_set *set, int pid);

/* The agent in this program, and in its forks, does not sample. */
void sb_followed_note_idle_agent(struct sb_followed_set *set, int pid);

int sb_followed_drain(struct sb_followed_set *set);

/* Drains, and then removes the processes that had ended before. */
int sb_followed_sweep(struct sb_followed_set *set);

#endif
