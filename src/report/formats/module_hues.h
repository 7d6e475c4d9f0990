/* The colour of each module, which the page and the static flame graph share. */
#ifndef SB_REPORT_FORMATS_MODULE_HUES_H
#define SB_REPORT_FORMATS_MODULE_HUES_H

#include "report/frames.h"

struct sb_module_hue {
    const char *name; /* empty for frames outside every module */
    enum sb_frame_kind kind;
    int64_t self;
    unsigned hue; /* in degrees */
};

struct sb_module_hues {
    SB_ARRAY(struct sb_module_hue) modules;
    uint32_t *module_of_frame;
    uint32_t *heaviest_first; /* the ids of all modules */
};

/* The system's libraries are blue and JIT code is green. The others take their hues in order of
 * weight, so the program itself is usually orange.
 * Release with sb_module_hues_deinit(), even after a failure. */
int sb_module_hues_init(struct sb_module_hues *hues, const struct sb_profile *profile,
                        const struct sb_frames *frames);
void sb_module_hues_deinit(struct sb_module_hues *hues);

#endif
