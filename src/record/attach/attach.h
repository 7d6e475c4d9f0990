/* `record --pid`: joins running processes and all their descendants. */
#ifndef SB_RECORD_ATTACH_ATTACH_H
#define SB_RECORD_ATTACH_ATTACH_H

#include "base/procfs.h"
#include "record/attach/source.h"

/* Whether each is a process that could be recorded, as far as can be told without trying. */
int sb_attach_check(const sb_id_list *pids, enum sb_profile_kind kind);

/* Fails if one of `pids` cannot be sampled; a descendant that cannot is recorded as unsampled. The
 * recording ends when all of `pids` have. Requires: they are in ascending order. */
int sb_attach(struct sb_recorder *recorder, struct sb_attach_source *outside,
              const sb_id_list *pids);

#endif
