/* Names the kernel's frames from /proc/kallsyms. They get no addresses, which the kernel keeps
 * secret from most users. */
#ifndef SB_RECORD_ATTACH_KERNEL_FRAMES_H
#define SB_RECORD_ATTACH_KERNEL_FRAMES_H

#include "unwind/walker.h"

struct sb_kernel_frames;

/* Failure: the sentence names the setting that forbids it. */
int sb_kernel_frames_create(struct sb_module_cache *modules, struct sb_kernel_frames **out);
void sb_kernel_frames_destroy(struct sb_kernel_frames *kernel);

/* `addresses` are the PC and then return addresses. The result is valid until the next call. */
struct sb_walk sb_kernel_frames_name(struct sb_kernel_frames *kernel, const uint64_t *addresses,
                                     size_t count);

#endif
