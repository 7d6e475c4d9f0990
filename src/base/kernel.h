/* What Linux has gained since the oldest headers that stackbeat builds with (5.10), so that such a
 * build still uses it on a newer kernel. The numbers are the same on x86-64 and aarch64. */
#ifndef SB_BASE_KERNEL_H
#define SB_BASE_KERNEL_H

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

#endif
