/* The command's naming: inlined functions and lines from DWARF, and symbols from debug files.
 *
 * Files are read by another process, the reader, so a crash or hang there costs one module its
 * source names and nothing else. That process is invisible to wait4(-1), sends no SIGCHLD, is out
 * of reach of the terminal's signals, and dies with the thread that created it.
 * One thread at a time. */
#ifndef SB_SYMBOLS_CLIENT_SYMBOLIZER_H
#define SB_SYMBOLS_CLIENT_SYMBOLIZER_H

#include "model/profile.h"

struct sb_symbolizer;

/* Zero selects the default. The folders must outlive the symbolizer. */
struct sb_symbolizer_options {
    SB_ARRAY(const char *) debug_dirs; /* searched before /usr/lib/debug */
    bool debuginfod;     /* download what is missing from the servers in $DEBUGINFOD_URLS */
    bool quiet;          /* do not show downloads on stderr */
    bool list_files;     /* print each file that is tried on stderr */
    uint64_t timeout_ns; /* the reader has hung if it is silent for this long; 60 s */
};

/* Refuses a debug folder that is not there, and debuginfod without a server. */
int sb_symbolizer_check(const struct sb_symbolizer_options *options);

/* Starts the reader. If that fails, there is a warning and names come from symbol tables.
 * Failure: -ENOMEM. */
int sb_symbolizer_create(const struct sb_symbolizer_options *options, struct sb_symbolizer **out);
void sb_symbolizer_destroy(struct sb_symbolizer *symbolizer);

/* Has the reader load the C library's debug information, which nearly every stack needs. Called
 * before a program starts, it takes that work out of the wait at the end. */
void sb_symbolizer_prepare(struct sb_symbolizer *symbolizer);

/* Moves the naming of a growing profile forward, in a few milliseconds at most; it never waits.
 * Pass the same profile until it is finished. Failure: -ENOMEM. */
int sb_symbolizer_advance(struct sb_symbolizer *symbolizer, struct sb_profile *profile);

/* The number of locations that have been noticed and are not yet named. */
size_t sb_symbolizer_backlog(const struct sb_symbolizer *symbolizer);

#define SB_WAIT_FOR_ALL UINT64_MAX

/* Names the rest. What the reader has not answered within `patience_ns`, or when a
 * blocked SIGINT or SIGTERM arrives, is named from symbol tables. Afterwards, even after a failure,
 * the symbolizer is ready for another profile of the same module cache. Failure: -ENOMEM; the
 * profile stays valid and should still be written. */
int sb_symbolizer_finish(struct sb_symbolizer *symbolizer, struct sb_profile *profile,
                         uint64_t patience_ns);

/* Prints the warnings that have not been printed yet. A module gets at most one. */
void sb_symbolizer_print_warnings(struct sb_symbolizer *symbolizer);

#endif
