/* Who allocated, who held memory at the peak, and who still holds it. */
#ifndef SB_REPORT_HEAP_OVERVIEW_H
#define SB_REPORT_HEAP_OVERVIEW_H

#include "model/profile.h"

#include <stdio.h>

/* Prints nothing unless the profile has the heap's types. */
int sb_heap_overview_print(const struct sb_profile *profile, FILE *stream);

/* Says why its heap samples are incomplete, if they are. */
void sb_heap_notes_print(const struct sb_profile *profile, FILE *stream);

#endif
