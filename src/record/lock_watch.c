#include "record/lock_watch.h"

#include "base/error.h"
#include "model/locks.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_NOTES = 4 };

struct lock_watch {
    struct sb_source source;
    const struct sb_recorder *recorder;
};

/* The samples are worth having without these notes. */
static void note_if_unseen(const struct sb_recorder *recorder, const struct sb_process *process)
{
    struct sb_profile *profile = sb_builder_profile(recorder->builder);
    const char *reason = sb_process_why_unwrapped(process, process->locks_module);
    char note[256];

    if (!reason || profile->comments.count >= MAX_NOTES)
        return;
    snprintf(note, sizeof note, SB_LOCKS_NOTE_PREFIX "those of %s are not seen, as %s",
             process->name, reason);
    sb_profile_add_comment(profile, note);
}

static void forget(struct sb_source *source, struct sb_recording *recording,
                   struct sb_process *process)
{
    (void)recording;
    note_if_unseen(((struct lock_watch *)source)->recorder, process);
}

static void destroy(struct sb_task *task)
{
    free(task);
}

int sb_lock_watch_add(struct sb_recorder *recorder)
{
    struct lock_watch *watch = malloc(sizeof *watch);

    if (!watch)
        return sb_fail_no_memory();
    *watch =
        (struct lock_watch){ { { -1, SB_NEVER, .destroy = destroy }, .forget = forget }, recorder };
    recorder->has_locks = true;
    return sb_recording_add_source(recorder->recording, &watch->source)
               ?: sb_profile_add_lock_types(sb_builder_profile(recorder->builder));
}

int sb_lock_watch_close_window(struct sb_recorder *recorder)
{
    for (size_t i = 0; i < recorder->recording->processes.count; i++)
        note_if_unseen(recorder, recorder->recording->processes.items[i]);
    return sb_profile_add_lock_types(sb_builder_profile(recorder->builder));
}
