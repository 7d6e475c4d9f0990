/* Finds a module's files on disk and on debuginfod servers. A file is accepted only if it is
 * proven to be of the right build. */
#ifndef SB_SYMBOLS_READER_SEARCH_H
#define SB_SYMBOLS_READER_SEARCH_H

#include "symbols/reader/elf_file.h"

enum { SB_WARNING_BYTES = 1024 };

struct sb_search_options {
    char *const *folders; /* the user's, ending in NULL */
    bool debuginfod, quiet, list_files;
};

/* The search for the files of one module. */
struct sb_search {
    const struct sb_search_options *options;
    char *module_path;
    char root[32];                  /* that of the profiled process; may be empty */
    char warning[SB_WARNING_BYTES]; /* the first thing that went wrong */
};

void sb_search_init(struct sb_search *search, const struct sb_search_options *options,
                    const char *module_path, uint32_t pid);
void sb_search_deinit(struct sb_search *search);

void sb_search_warn(struct sb_search *search, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Each of these returns NULL if there is no such file. */

struct sb_elf_file *sb_find_binary(struct sb_search *search, const char *build_id);

/* One with DWARF or, failing that, with a symbol table. `binary` may be NULL. */
struct sb_elf_file *sb_find_debug_file(struct sb_search *search, const char *build_id,
                                       const struct sb_elf_file *binary);

/* Whether dwz moved part of this file's DWARF to a supplement, and that supplement. */
bool sb_needs_supplement(const struct sb_elf_file *file);
struct sb_elf_file *sb_find_supplement(struct sb_search *search, const struct sb_elf_file *file);

/* Offers `accept` each file that may be the split DWARF file `name`, which was written in
 * `build_folder`, until it returns true. It then owns that file. */
bool sb_find_split_file(struct sb_search *search, const struct sb_elf_file *skeleton,
                        const char *build_folder, const char *name,
                        bool (*accept)(struct sb_elf_file *file, void *context), void *context);

#endif
