/* The attributes of a perf event, as far as Linux 5.13 has them, whatever the headers know. */
#ifndef SB_BASE_PERF_ATTRIBUTES_H
#define SB_BASE_PERF_ATTRIBUTES_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* perf_event_attr with the fields of Linux 5.13 laid over it. */
union sb_perf_attributes {
    struct perf_event_attr base;
    struct {
        uint64_t before_flags[5];
        uint64_t older_flags : 35, inherit_thread : 1, remove_on_exec : 1, sigtrap : 1;
        uint64_t after_flags[9];
        uint64_t sig_data;
    };
};

#ifdef PERF_ATTR_SIZE_VER7
_Static_assert(offsetof(union sb_perf_attributes, sig_data) ==
                   offsetof(struct perf_event_attr, sig_data),
               "the overlay must match the kernel's layout");
#endif

/* Returns `base` with its size set and the newer fields zero. An older kernel accepts the result
 * for as long as they stay so. */
static inline union sb_perf_attributes sb_perf_attributes_from(struct perf_event_attr base)
{
    union sb_perf_attributes attributes;

    memset(&attributes, 0, sizeof attributes);
    memcpy(&attributes, &base, sizeof base);
    attributes.base.size = sizeof attributes;
    return attributes;
}

#endif
