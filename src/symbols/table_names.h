/* Names a profile's locations from the symbol tables of their modules. Fit to run inside any host,
 * on a thread with 512 KiB of stack. */
#ifndef SB_SYMBOLS_TABLE_NAMES_H
#define SB_SYMBOLS_TABLE_NAMES_H

#include "model/profile.h"
#include "symbols/symbol_table.h"

/* Names every location that has a module and no name yet. Code that no symbol covers gets a
 * placeholder, "module+0xSTART", which is the same throughout one function. The profile is then
 * finished, and no longer points to modules.
 * Failure: -ENOMEM; the profile stays valid, with some locations unnamed. */
int sb_name_profile(struct sb_profile *profile);

/* Keeps what a growing profile needs through the next sb_module_cache_trim(): the modules of its
 * mappings, with the contents of those that have locations still to be named. */
void sb_profile_keep_modules(const struct sb_profile *profile);

/* Whether a location has only a placeholder, or no name at all. If so, `out` says where it is. */
bool sb_location_lacks_name(const struct sb_profile *profile, uint32_t location,
                            struct sb_code_place *out);

/* Whether a location has what only debug information gives: a source file or an inlined call. */
bool sb_location_has_source(const struct sb_profile *profile, uint32_t location);

/* ---- The same in steps, for a caller that names a profile while it grows ---- */

struct sb_module_names;

int sb_module_names_create(struct sb_module *module, struct sb_module_names **out);
void sb_module_names_destroy(struct sb_module_names *names);

/* Names these locations, all of which are in the module. */
int sb_module_names_apply(struct sb_module_names *names, struct sb_profile *profile,
                          const uint32_t *locations, size_t count);

struct sb_code_place sb_module_code_place(struct sb_module *module, uint64_t file_address);

#endif
