/* The few calls in the program's own code that lead to most of the weight. */
#ifndef SB_REPORT_HOT_PATH_H
#define SB_REPORT_HOT_PATH_H

#include "report/printer.h"

/* `sums` are by frame, of the weights `by_stack`. */
int sb_hot_path_print(const struct sb_printer *printer, const struct sb_frames *frames,
                      const int64_t *by_stack, const struct sb_frame_sum *sums);

#endif
