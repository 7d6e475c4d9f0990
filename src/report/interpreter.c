#include "report/interpreter.h"

#include "base/error.h"

#include <stdlib.h>
#include <string.h>

/* How much of a module is the interpreter. It is a part of a program that has it linked in. */
enum share { NONE, PART, ALL };

static bool starts_with(const char *text, const char *start)
{
    return !strncmp(text, start, strlen(start));
}

static bool is_python(const struct sb_profile *profile, uint32_t mapping)
{
    return !strcmp(sb_profile_module_name(profile, mapping), SB_PYTHON_PATH);
}

bool sb_profile_has_python(const struct sb_profile *profile)
{
    for (uint32_t mapping = 1; mapping < profile->mappings.count; mapping++)
        if (is_python(profile, mapping))
            return true;
    return false;
}

static uint32_t mapping_of(const struct sb_profile *profile, uint32_t stack)
{
    return profile->locations.items[profile->stacks.items[stack].location].mapping;
}

/* An interpreter is what Python frames call. In a profile that is folded already, they call other
 * code. */
static void find_interpreters(const struct sb_frames *frames, const struct sb_profile *profile,
                              uint8_t *shares)
{
    for (uint32_t id = 1; id < profile->stacks.count; id++) {
        uint32_t caller = profile->stacks.items[id].caller, mapping = mapping_of(profile, id);

        if (shares[mapping] || mapping == mapping_of(profile, caller) ||
            !is_python(profile, mapping_of(profile, caller)))
            continue;
        const char *module = sb_profile_module_name(profile, mapping);
        uint32_t frame = sb_outermost_frame(frames, profile->stacks.items[id].location);

        if (starts_with(module, "python") || starts_with(module, "libpython"))
            shares[mapping] = ALL;
        else if (starts_with(frames->frames.items[frame].name, "_PyEval_EvalFrame"))
            shares[mapping] = PART;
    }
}

static bool is_interpreters(const struct sb_named_frame *frame, enum share share)
{
    /* Little or no Python runs under these, so their time would have no name. */
    if (starts_with(frame->name, "Py_Initialize") || starts_with(frame->name, "Py_Finalize"))
        return false;
    /* Those of -X perf only repeat the Python frames. */
    return share == ALL || (frame->kind == SB_FRAME_JIT && starts_with(frame->name, "py::")) ||
           (share == PART && (starts_with(frame->name, "Py") || starts_with(frame->name, "_Py")));
}

int sb_frames_mark_interpreter(struct sb_frames *frames, const struct sb_profile *profile)
{
    if (!sb_profile_has_python(profile))
        return 0;
    uint8_t *shares = calloc(profile->mappings.count, sizeof *shares);
    if (!shares)
        return sb_fail_no_memory();
    find_interpreters(frames, profile, shares);
    for (uint32_t location = 1; location < profile->locations.count; location++) {
        enum share share = shares[profile->locations.items[location].mapping];

        for (uint32_t i = frames->first[location]; i < frames->first[location + 1]; i++) {
            struct sb_named_frame *frame = &frames->frames.items[frames->ids.items[i]];

            frame->is_interpreter = is_interpreters(frame, share);
        }
    }
    free(shares);
    return 0;
}
