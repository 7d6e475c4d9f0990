/* A signal sent to the recorder alone must be passed on to the program. One sent to the whole
 * process group, as Ctrl-C is, has already reached it and must not arrive twice. The two look the
 * same, so an idle process in the group is asked whether it got the signal too. */
#ifndef SB_RECORD_LAUNCH_GROUP_LISTENER_H
#define SB_RECORD_LAUNCH_GROUP_LISTENER_H

#include <stdbool.h>

struct sb_group_listener {
    int pid, socket; /* the pid is 0 if there is no listener */
};

/* The signals of interest must be blocked. Without a listener, every signal is passed on. */
void sb_group_listener_init(struct sb_group_listener *listener);
void sb_group_listener_deinit(struct sb_group_listener *listener);

bool sb_group_listener_saw(const struct sb_group_listener *listener, int signal);

#endif
