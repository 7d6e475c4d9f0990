/* Other spellings of a function's name. Each result is NULL without memory; release it with free().
 */
#ifndef SB_REPORT_NAMES_H
#define SB_REPORT_NAMES_H

#include <stdbool.h>

/* For where there is little room: "std::vector<int>::push_back(int const&)" becomes
 * "std::vector<>::push_back()". */
char *sb_name_short(const char *name);

/* What patterns match: the short name without its "<>", as in "std::vector::push_back()". */
char *sb_name_plain(const char *name);
void sb_name_drop_empty_arguments(char *name);

/* Cuts from a plain name what only tells it from its namesakes: the " (a.c)" of "helper (a.c)", or
 * the "() const" of "Table::find() const". Returns whether there was any. */
bool sb_name_drop_qualifier(char *plain);

/* Without what changes from build to build: the suffixes of compilers' clones, such as ".isra.0"
 * and " [clone .cold]", and Rust's hashes. */
char *sb_name_stable(const char *name);

#endif
