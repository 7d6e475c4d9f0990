/* Follows a perf map or a jitdump file as its process writes it. A zeroed one is a perf map that
 * has not been read yet. */
#ifndef SB_MODULES_JIT_FILE_H
#define SB_MODULES_JIT_FILE_H

#include "modules/jit_table.h"

enum sb_jit_format { SB_JIT_PERF_MAP, SB_JIT_DUMP, SB_JIT_FORMAT_COUNT };

struct sb_jit_file {
    enum sb_jit_format format;
    struct sb_jit_table table;
    uint64_t offset;      /* of the first byte that is not yet part of a whole record */
    uint64_t read_ns;     /* when the file was last looked at */
    uint64_t newest_ns;   /* the time of its newest record */
    bool has_partial_end; /* it ends in the middle of a record */
    bool has_bad_records;
    bool has_foreign_clock; /* a jitdump whose timestamps are not CLOCK_MONOTONIC */
    bool in_long_line;      /* a perf map, in the part of a line that is too long to keep */
};

/* Adds the whole records that have been written since the last call. Failure: -ENOMEM, after which
 * a later call goes on from the same record. */
int sb_jit_file_read(struct sb_jit_file *file, int descriptor);

#endif
