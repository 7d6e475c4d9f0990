/* A signal sent to the recorder alone must be passed on to the program. One sent to the whole
 * process group, as Ctrl-C is, has already reached it and must not arrive twice. The two look the
 * same, so an idle process in the group is asked whether it got the signal too. */
#ifndef SB_RECORD_LAUNCH_GROUP_WITNESS_H
#define SB_RECORD_LAUNCH_GROUP_WITNESS_H

#include <stdbool.h>

struct sb_group_witness {
    int pid, socket; /* the pid is 0 if there is no witness */
};

/* The signals of interest must be blocked. Without a witness, every signal is passed on. */
void sb_group_witness_init(struct sb_group_witness *witness);
void sb_group_witness_deinit(struct sb_group_witness *witness);

bool sb_group_witness_saw(const struct sb_group_witness *witness, int signal);

#endif
