/* Names a recording's profiles, mostly while the program runs. */
#ifndef SB_RECORD_NAMING_H
#define SB_RECORD_NAMING_H

#include "record/recorder.h"
#include "symbols/client/symbolizer.h"

struct sb_naming;

/* Adds a source to the recording. The naming outlives that source. */
int sb_naming_create(struct sb_recorder *recorder, const struct sb_symbolizer_options *options,
                     struct sb_naming **out);

/* Requires: the recording's tasks have been removed. */
void sb_naming_destroy(struct sb_naming *naming);

/* Starts on the C library before any sample asks for it, as a command may end very soon. */
void sb_naming_prepare(struct sb_naming *naming);

/* Completes the profile of the window that has just closed, and prints warnings. Sources are not
 * served meanwhile, so if the recording goes on, `patience_ns` should be short; see
 * sb_symbolizer_finish(). After a failure the profile is still worth writing. */
int sb_naming_finish(struct sb_naming *naming, struct sb_profile *profile, uint64_t patience_ns);

#endif
