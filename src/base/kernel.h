/* What Linux has gained since the oldest headers that stackbeat builds with (5.10), so that such a
 * build still uses it on a newer kernel. The numbers are the same on x86-64 and aarch64. */
#ifndef SB_BASE_KERNEL_H
#define SB_BASE_KERNEL_H

#include <linux/perf_event.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

#ifndef SYS_pidfd_open
#define SYS_pidfd_open 434
#endif
#ifndef SYS_clone3
#define SYS_clone3 435
#endif
#ifndef SYS_close_range
#define SYS_close_range 436
#endif
#ifndef SYS_pidfd_getfd
#define SYS_pidfd_getfd 438
#endif
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif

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
