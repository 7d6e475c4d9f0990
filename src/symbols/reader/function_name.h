/* What a function's DIE is called. A zeroed cache is empty. */
#ifndef SB_SYMBOLS_READER_FUNCTION_NAME_H
#define SB_SYMBOLS_READER_FUNCTION_NAME_H

#include "base/array.h"
#include "base/hash_index.h"

#include <elfutils/libdw.h>

struct sb_function_name {
    const char *text;         /* mangled, or else qualified; NULL if it has none */
    const char *closure_name; /* as in struct sb_symbol */
    uint32_t start_line;
    bool is_static;
    Dwarf_Attribute file; /* DW_AT_decl_file, perhaps of another unit; zeroed if there is none */
};

struct sb_name_cache {
    SB_ARRAY(struct sb_named_die) dies;
    struct sb_hash_index index;
};

/* `die` is a subprogram or an inlined subroutine. The text lasts as long as the cache and the DIE.
 * If `scoped`, as in C++ and Rust, a name that is not mangled gets those of its scopes. */
struct sb_function_name sb_function_name(struct sb_name_cache *cache, Dwarf_Die *die, bool scoped);

void sb_name_cache_deinit(struct sb_name_cache *cache);

#endif
