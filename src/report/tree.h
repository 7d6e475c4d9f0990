/* The call tree, for a terminal. */
#ifndef SB_REPORT_TREE_H
#define SB_REPORT_TREE_H

#include "model/profile.h"

#include <stdio.h>

/* Leaves out the calls that have less than `min_percent` of the total. */
int sb_tree_print(const struct sb_profile *profile, double min_percent, FILE *stream);

#endif
