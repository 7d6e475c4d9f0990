#include "symbols/generated_names.h"

#include "base/error.h"
#include "modules/jit.h"

#include <stdlib.h>
#include <string.h>

/* What a stack becomes, in one process and for a span of time. */
struct renamed_stack {
    uint32_t stack, pid;
    uint64_t from_ns, until_ns; /* empty until it is worked out */
};

struct renaming {
    struct sb_profile *profile;
    struct sb_jit *jit;
    uint32_t mapping;
    struct renamed_stack *stacks; /* by the id of the old stack */
    SB_ARRAY(uint32_t) path;      /* scratch */
};

static uint32_t find_mapping(const struct sb_profile *profile)
{
    for (uint32_t id = 1; id < profile->mappings.count; id++)
        if (!strcmp(sb_profile_text(profile, profile->mappings.items[id].path), SB_JIT_MODULE_NAME))
            return id;
    return 0;
}

/* Puts the frame of stack `id` on top of `out`, which holds its renamed callers. */
static int add_frame(struct renaming *renaming, uint32_t id, uint64_t time_ns,
                     struct renamed_stack *out)
{
    struct sb_profile *profile = renaming->profile;
    uint32_t location = profile->stacks.items[id].location;
    const struct sb_location old = profile->locations.items[location];
    int result = 0;

    if (old.mapping == renaming->mapping && old.line_count == 0) {
        struct sb_jit_match match = sb_jit_find(renaming->jit, out->pid, old.address, time_ns);

        out->from_ns = SB_MAX(out->from_ns, match.from_ns);
        out->until_ns = SB_MIN(out->until_ns, match.until_ns);
        result = match.name ? sb_profile_intern_named_location(profile, old.mapping, old.address,
                                                               match.name, &location)
                            : sb_profile_intern_location(profile, 0, 0, NULL, 0, &location);
    }
    return result ?: sb_profile_intern_stack(profile, out->stack, location, &out->stack);
}

static int rename_stack(struct renaming *renaming, uint32_t pid, uint64_t time_ns, uint32_t *stack)
{
    struct renamed_stack renamed = { .pid = pid, .until_ns = UINT64_MAX };
    int result = 0;

    renaming->path.count = 0;
    for (uint32_t id = *stack; id && result == 0; id = renaming->profile->stacks.items[id].caller) {
        const struct renamed_stack *known = &renaming->stacks[id];

        if (known->pid == pid && known->from_ns <= time_ns && time_ns < known->until_ns) {
            renamed = *known;
            break;
        }
        result = SB_ARRAY_PUSH(&renaming->path, id);
    }
    while (result == 0 && renaming->path.count > 0) {
        uint32_t id = renaming->path.items[--renaming->path.count];

        result = add_frame(renaming, id, time_ns, &renamed);
        renaming->stacks[id] = renamed;
    }
    if (result == 0)
        *stack = renamed.stack;
    return result;
}

static int rename_samples(struct renaming *renaming, uint64_t start_ns)
{
    struct sb_profile *profile = renaming->profile;
    int result = 0;

    for (size_t i = 0; i < profile->samples.count && result == 0; i++) {
        struct sb_sample *sample = &profile->samples.items[i];
        const struct sb_label *pid =
            sb_profile_find_label(profile, sample->label_set, SB_LABEL_PID);
        int64_t time_ns = sample->time_ns == SB_NO_TIME ? profile->duration_ns : sample->time_ns;

        result = rename_stack(renaming, pid ? (uint32_t)pid->number : 0,
                              start_ns + (uint64_t)time_ns, &sample->stack);
    }
    return result;
}

int sb_name_generated_code(struct sb_profile *profile, struct sb_jit *jit, uint64_t start_ns)
{
    struct renaming renaming = { .profile = profile, .jit = jit, .mapping = find_mapping(profile) };
    int result = 0;

    if (renaming.mapping != 0) {
        sb_jit_refresh(jit);
        renaming.stacks = calloc(profile->stacks.count, sizeof *renaming.stacks);
        result = renaming.stacks ? rename_samples(&renaming, start_ns) : sb_fail_no_memory();
        free(renaming.stacks);
        free(renaming.path.items);
    }
    sb_jit_forget_before(jit, start_ns);
    return result;
}
