/* Says how sound a comparison is. */
#ifndef SB_REPORT_DIFF_NOTES_H
#define SB_REPORT_DIFF_NOTES_H

#include "report/diff.h"

/* Fills `notes`, once the rows are judged. */
int sb_diff_add_notes(struct sb_diff *diff);

#endif
