/* What the files of the symbolizer share. */
#ifndef SB_SYMBOLS_CLIENT_SYMBOLIZER_STATE_H
#define SB_SYMBOLS_CLIENT_SYMBOLIZER_STATE_H

#include "modules/module.h"
#include "symbols/client/apply_answer.h"
#include "symbols/client/reader_process.h"
#include "symbols/table_names.h"

/* A module, or in a profile that was read from a file, a mapping. */
struct sb_name_target {
    struct sb_module *module;
    struct sb_module_names *table_names; /* for what the reader leaves unnamed */
    SB_ARRAY(uint32_t) waiting;          /* locations not yet asked about */
    uint32_t file_hash;                  /* tells when the number has passed to another module */
    bool breaks_reader, warned;
};

/* A request that awaits its answer. */
struct sb_name_batch {
    size_t target;
    uint32_t *locations; /* NULL if the answer is not wanted */
    size_t count;
};

struct sb_symbolizer {
    struct sb_symbolizer_options options;
    struct sb_reader_process reader; /* stopped only if it cannot be started */
    uint64_t heard_ns;               /* when it last spoke, or was given work while idle */
    SB_ARRAY(struct sb_name_target) targets;
    size_t next_target, waiting_count;
    SB_ARRAY(struct sb_name_batch) batches; /* oldest first */
    uint32_t locations_seen;
    struct sb_naming_notes notes;
    SB_ARRAY(char *) warnings;
    struct sb_name_request request; /* scratch */
};

void sb_symbolizer_warn(struct sb_symbolizer *symbolizer, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void sb_symbolizer_start_reader(struct sb_symbolizer *symbolizer);

/* Takes over the batch's locations, if it returns true. */
bool sb_symbolizer_send(struct sb_symbolizer *symbolizer, struct sb_name_batch batch,
                        int descriptor);

int sb_symbolizer_enqueue(struct sb_symbolizer *symbolizer, size_t target, uint32_t location);

/* Targets take turns, so that a busy one cannot fill the socket each time. */
int sb_symbolizer_dispatch(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
                           uint64_t deadline_ns);

int sb_symbolizer_receive(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
                          uint64_t deadline_ns);

#endif
