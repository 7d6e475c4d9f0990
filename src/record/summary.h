/* What `record` says on stderr about a recording. */
#ifndef SB_RECORD_SUMMARY_H
#define SB_RECORD_SUMMARY_H

#include "model/profile.h"
#include "record/launch/supervisor.h"

void sb_summary_print(const struct sb_profile *profile, const char *const *written,
                      size_t written_count);

/* These say why the profile lacks something, so they are printed even when asked to be quiet. */
void sb_explain_unentered(const struct sb_program *program);
void sb_explain_unentered_children(uint64_t count);
void sb_explain_left_behind(const struct sb_left_behind *left_behind);

#endif
