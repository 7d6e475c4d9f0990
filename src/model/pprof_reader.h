/* The state that the two halves of the pprof reader share: tables, and samples. */
#ifndef SB_MODEL_PPROF_READER_H
#define SB_MODEL_PPROF_READER_H

#include "model/profile.h"
#include "model/wire.h"

struct sb_id_pair {
    uint64_t in_file;
    uint32_t in_profile;
};

/* A file's ids may be any numbers. The usual 1, 2, 3... sit at their own places in `pairs`, and
 * only the others are in the index. */
struct sb_id_map {
    const char *noun;
    SB_ARRAY(struct sb_id_pair) pairs;
    struct sb_hash_index index;
};

struct sb_pprof_tables {
    struct sb_profile *profile;
    SB_ARRAY(uint32_t) strings;
    struct sb_id_map mappings, functions, locations;
};

int sb_pprof_define_id(struct sb_id_map *map, uint64_t in_file, uint32_t in_profile);
void sb_id_map_deinit(struct sb_id_map *map);

/* These give the profile's id for one of the file's. Failure: -EINVAL. */
int sb_pprof_find_id(const struct sb_id_map *map, uint64_t id, uint32_t *out);
int sb_pprof_find_string(const struct sb_pprof_tables *tables, uint64_t index, uint32_t *out);

/* Adds the samples among `fields`, which are fields of Profile. */
int sb_pprof_read_samples(const struct sb_pprof_tables *tables, struct sb_span fields);

#endif
