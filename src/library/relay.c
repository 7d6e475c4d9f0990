#include "library/relay.h"

#include "capture/snapshot_write.h"

static struct sb_capture *_Atomic relaying;

/* Runs in the agent's handler. */
static bool divert(const void *context, uint32_t tid, uint64_t weight_ns, enum sb_cpu_mode mode)
{
    bool is_taken = false;

    for (struct sb_target *target = sb_targets_near(tid); target; target = target->next) {
        if (!sb_target_enter(target, tid))
            continue;
        if (target->capture == relaying)
            is_taken = sb_target_write_interrupted(target, context, weight_ns,
                                                   SB_SAMPLE_RELAYED | (uint32_t)mode
                                                                           << SB_SAMPLE_MODE_SHIFT);
        sb_target_leave(target);
    }
    return is_taken;
}

void sb_relay_offer(struct sb_capture *capture, const struct sb_agent_link *link)
{
    if (relaying || !link)
        return;
    relaying = capture;
    link->divert(divert);
}

void sb_relay_withdraw(struct sb_capture *capture)
{
    if (!capture || relaying == capture)
        relaying = NULL;
}
