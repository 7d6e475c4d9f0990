/* All that can be read about one module: its binary, its debug file and its embedded symbols. */
#ifndef SB_SYMBOLS_READER_MODULE_FILES_H
#define SB_SYMBOLS_READER_MODULE_FILES_H

#include "symbols/reader/answer.h"
#include "symbols/reader/search.h"

struct sb_module_files;

/* Takes over `binary`; if that is NULL, it is searched for. */
struct sb_module_files *sb_module_files_create(const struct sb_search_options *options,
                                               const struct sb_name_request *request,
                                               struct sb_elf_file *binary);
void sb_module_files_destroy(struct sb_module_files *module);

/* Answers a request about the module. */
void sb_module_files_answer(struct sb_module_files *module, const struct sb_name_request *request,
                            struct sb_answer *answer);

#endif
