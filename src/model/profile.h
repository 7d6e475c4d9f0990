/* A profile in memory. All of it survives a round trip through standard pprof.
 *
 * An id is an index into its table and never changes. Entry 0 of every table that has ids means
 * "none": the empty string, no mapping, the empty stack, no labels. Read the tables directly, and
 * add to them through the functions here, which may move them. Each function returns 0 or a
 * negative errno, and a failure leaves the profile valid. One thread at a time. */
#ifndef SB_MODEL_PROFILE_H
#define SB_MODEL_PROFILE_H

#include "base/array.h"
#include "base/hash_index.h"

#include <stdbool.h>
#include <stdint.h>

struct sb_module;

/* The labels that say where a sample came from. */
#define SB_LABEL_THREAD "thread"   /* text */
#define SB_LABEL_TID "tid"         /* number */
#define SB_LABEL_PROCESS "process" /* text */
#define SB_LABEL_PID "pid"         /* number */
#define SB_LABEL_COMMAND "command" /* text */
#define SB_LABEL_STATE "state"     /* in wall profiles: one of SB_STATE_* */
#define SB_LABEL_TIME "time"       /* in files only; in memory it is sb_sample.time_ns */
#define SB_STATE_RUNNING "running"
#define SB_STATE_RUNNABLE "runnable"
#define SB_STATE_BLOCKED "blocked"

/* On the samples of running threads. */
#define SB_LABEL_CPU_MODE "cpu_mode"
#define SB_CPU_MODE_USER "user"
#define SB_CPU_MODE_KERNEL "kernel"
#define SB_LABEL_KERNEL_ENTRY "kernel_entry" /* if it is known */
#define SB_ENTRY_SYSTEM_CALL "syscall"
#define SB_ENTRY_PAGE_FAULT "page_fault"

/* A comment that begins with this names a CPU limit that kept threads waiting. */
#define SB_THROTTLING_NOTE_PREFIX "throttled: "

/* The names of the two frames that are not code. They have no mapping. */
#define SB_NAME_TRUNCATED "[truncated]"
#define SB_NAME_UNSAMPLED "[unsampled]"

/* The path of the mapping of non-native code: "[jit]", or "[jit:NAME]" for a named module. */
#define SB_JIT_PATH_PREFIX "[jit"

/* The path of the mapping of Python code. Its addresses are line numbers. */
#define SB_PYTHON_PATH "[python]"

/* Every sample holds a value of each type, so each type that is added costs memory. */
enum { SB_MAX_TYPES = 64 };

#define SB_NO_TIME INT64_C(-1)

/* Valid UTF-8, NUL-terminated, and at one address for the life of the profile. */
struct sb_string {
    const char *text;
    size_t length;
};

/* Whoever names a mapping's locations sets these; pprof then leaves the names alone. */
enum {
    SB_MAPPING_HAS_FUNCTIONS = 1,
    SB_MAPPING_HAS_FILES = 2,
    SB_MAPPING_HAS_LINES = 4,
    SB_MAPPING_HAS_INLINES = 8,
};

/* An address in [start, limit) is at offset address - start + file_offset of the file. */
struct sb_profile_mapping {
    uint32_t path, build_id; /* strings; the build id is lowercase hex, or empty */
    uint64_t start, limit, file_offset;
    uint32_t flags;
    /* Set in every profile that stackbeat records: the load bias is 0, so addresses are those of
     * the ELF file. Otherwise the bias follows from file_offset and the program headers. */
    bool file_addresses;
    struct sb_module *module; /* only while recording, otherwise NULL */
};

struct sb_function {
    uint32_t name;        /* string: as shown */
    uint32_t system_name; /* string: mangled; may be empty */
    uint32_t file;        /* string */
    uint32_t start_line;
};

struct sb_line {
    uint32_t function;
    uint32_t line; /* 0 if unknown */
};

/* Its frames are lines.items[first_line] onwards: the innermost inlined function first, the
 * function that really holds the address last. A location with no name yet has no lines. */
struct sb_location {
    uint64_t address; /* for a caller, the last byte of its call */
    uint32_t mapping;
    uint32_t first_line, line_count;
};

/* Stacks form a tree: one is its innermost location on top of its caller's stack.
 *     for (uint32_t s = sample->stack; s; s = stacks[s].caller) visit(stacks[s].location); */
struct sb_stack {
    uint32_t caller; /* always less than this stack's own id */
    uint32_t location;
};

/* A text label if `text` is not 0, otherwise a number. */
struct sb_label {
    uint32_t name, text, unit; /* strings */
    int64_t number;
};

struct sb_label_set {
    uint32_t first, count; /* in labels.items */
};

struct sb_sample {
    uint32_t stack, label_set;
    int64_t time_ns; /* since the profile's start, or SB_NO_TIME; samples are in no strict order */
};

struct sb_value_type {
    uint32_t name, unit; /* strings, such as "cpu" and "nanoseconds" */
};

struct sb_profile {
    SB_ARRAY(struct sb_string) strings;
    SB_ARRAY(struct sb_profile_mapping) mappings;
    SB_ARRAY(struct sb_function) functions;
    SB_ARRAY(struct sb_line) lines;
    SB_ARRAY(struct sb_location) locations;
    SB_ARRAY(struct sb_stack) stacks;
    SB_ARRAY(struct sb_label) labels;
    SB_ARRAY(struct sb_label_set) label_sets;

    /* Each sample has one value of each type. A recording has samples/count, then cpu/nanoseconds
     * or wall/nanoseconds. */
    SB_ARRAY(struct sb_value_type) types;
    SB_ARRAY(struct sb_sample) samples;
    SB_ARRAY(int64_t) values;
    size_t weight_type; /* the type that views show */

    struct sb_value_type period_type;
    int64_t period;
    int64_t start_unix_ns, duration_ns; /* 0 if unknown */
    uint32_t main_mapping;              /* the executable; 0 lets the writer choose */
    SB_ARRAY(uint32_t) comments;        /* strings */
    uint32_t clock;                     /* string: what drove the sampling, such as "timer" */
    uint64_t lost_samples;
    int64_t time_resolution_ns; /* 0 unless the times of samples have been coarsened */

    /* Private. */
    int64_t magnitude; /* the sum of every absolute value */
    SB_ARRAY(char *) text_blocks;
    char *free_text;
    size_t free_text_bytes;
    struct sb_hash_index string_index, mapping_index, function_index, location_index, stack_index,
        label_set_index, comment_index;
};

int sb_profile_create(struct sb_profile **out);
void sb_profile_destroy(struct sb_profile *profile);

/* Interning returns the id of an equal entry, adding it if there is none. */

/* NULL is the empty string. Invalid UTF-8 is stored as \xNN; control characters are kept. */
int sb_profile_intern_string(struct sb_profile *profile, const char *text, uint32_t *out);
int sb_profile_intern_bytes(struct sb_profile *profile, const char *text, size_t length,
                            uint32_t *out);
int sb_profile_intern_mapping(struct sb_profile *profile, const struct sb_profile_mapping *mapping,
                              uint32_t *out);
int sb_profile_intern_function(struct sb_profile *profile, const struct sb_function *function,
                               uint32_t *out);
/* `lines` and `labels` must not point into the profile's own tables. */
int sb_profile_intern_location(struct sb_profile *profile, uint32_t mapping, uint64_t address,
                               const struct sb_line *lines, size_t line_count, uint32_t *out);
/* A location of one function that has only a name. */
int sb_profile_intern_named_location(struct sb_profile *profile, uint32_t mapping, uint64_t address,
                                     const char *name, uint32_t *out);
int sb_profile_intern_stack(struct sb_profile *profile, uint32_t caller, uint32_t location,
                            uint32_t *out);
/* Sorts `labels` in place. */
int sb_profile_intern_label_set(struct sb_profile *profile, struct sb_label *labels, size_t count,
                                uint32_t *out);
/* The labels of `label_set`, with `label` in place of any of the same name. */
int sb_profile_intern_label_set_with(struct sb_profile *profile, uint32_t label_set,
                                     const struct sb_label *label, uint32_t *out);

/* Names a location, in place of any lines it had. Innermost first. */
int sb_profile_set_lines(struct sb_profile *profile, uint32_t location, const struct sb_line *lines,
                         size_t line_count);

/* Add every type before the first sample. The last one added becomes the weight. */
int sb_profile_add_type(struct sb_profile *profile, const char *name, const char *unit);
/* Returns the index of the type, which may be added at any time: the samples so far hold 0 of it,
 * and the weight stays. Failure: -E2BIG if it would be added to SB_MAX_TYPES others. */
int sb_profile_intern_type(struct sb_profile *profile, const char *name, const char *unit,
                           size_t *out);
/* Drops all types but these, which it puts in this order. The last becomes the weight. */
void sb_profile_keep_types(struct sb_profile *profile, const size_t *types, size_t count);
/* `values` holds one value of each type. Failure: -EOVERFLOW keeps every sum of a profile's values
 * within int64_t. */
int sb_profile_add_sample(struct sb_profile *profile, const struct sb_sample *sample,
                          const int64_t *values);
/* A comment that is already there is not added again. */
int sb_profile_add_comment(struct sb_profile *profile, const char *text);
int sb_profile_set_clock(struct sb_profile *profile, const char *clock);

static inline const char *sb_profile_text(const struct sb_profile *profile, uint32_t string)
{
    return profile->strings.items[string].text;
}

static inline int64_t *sb_profile_values(const struct sb_profile *profile, size_t sample)
{
    return &profile->values.items[sample * profile->types.count];
}

static inline int64_t sb_profile_weight(const struct sb_profile *profile, size_t sample)
{
    return sb_profile_values(profile, sample)[profile->weight_type];
}

/* Returns 0 if the profile does not hold the string. */
uint32_t sb_profile_find_string(const struct sb_profile *profile, const char *text);

/* Returns NULL if the set has no label of that name. */
const struct sb_label *sb_profile_find_label(const struct sb_profile *profile, uint32_t label_set,
                                             const char *name);

#endif
