/* Holds a recording's samples against the kernel's account of CPU time. What they lack goes under
 * [unsampled], with its process, its cause and the time at which it was spent. */
#ifndef SB_ENGINE_ACCOUNT_H
#define SB_ENGINE_ACCOUNT_H

#include "engine/recording.h"

struct sb_account;

/* The recording owns the account. */
int sb_account_add(struct sb_recording *recording, struct sb_account **out);

/* Reads the clocks now, as before a process is reaped. It also does so from time to time. */
void sb_account_check(struct sb_account *account);

/* Declares all that is lacking. Returns by how much the window's samples are known to exceed the
 * kernel's total. Requires: the sources have been flushed. */
uint64_t sb_account_settle(struct sb_account *account);

/* The window has been settled, and `kept_ns` of CPU time is what it holds in the end. */
void sb_account_next_window(struct sb_account *account, uint64_t kept_ns);

/* Stops or resumes sampling. CPU time spent while paused is in no profile. */
void sb_account_pause(struct sb_account *account, bool paused);

#endif
