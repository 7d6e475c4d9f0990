/* Holds a comparison against a threshold. */
#ifndef SB_REPORT_DIFF_GATE_H
#define SB_REPORT_DIFF_GATE_H

#include "report/diff.h"

enum sb_gate_verdict { SB_GATE_PASSED, SB_GATE_FAILED, SB_GATE_CANNOT_TELL };

enum { SB_GATE_MAX_RUNS = 100000 };

struct sb_gate {
    double threshold_percent;
    enum sb_gate_verdict verdict;
    /* What failed or, if the gate cannot tell, what seems to be over the threshold but may be
     * noise. NULL if there is neither. */
    const struct sb_diff_row *row;
    double growth_percent; /* of `row` */
    size_t runs_needed;    /* a side, if it cannot tell; 0 if SB_GATE_MAX_RUNS would not do */
};

struct sb_gate sb_gate_judge(const struct sb_diff *diff, double threshold_percent);

#endif
