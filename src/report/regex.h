/* The regular expressions of docs/report.md. Matching steps a set of states, so it takes time
 * linear in the text whatever the pattern. The C library's regcomp() does not promise that, and the
 * page must give the same answers: tests/vectors/patterns.json holds both to them. */
#ifndef SB_REPORT_REGEX_H
#define SB_REPORT_REGEX_H

#include <stdbool.h>

struct sb_regex;

/* Failure: -ENOMEM, or -EINVAL with a clause that says what is wrong with the pattern. */
int sb_regex_create(const char *pattern, bool ignore_case, struct sb_regex **out);
void sb_regex_destroy(struct sb_regex *regex);

/* Whether it matches anywhere in the text, which is UTF-8. One thread at a time. */
bool sb_regex_finds(struct sb_regex *regex, const char *text);

#endif
