/* Reads the Python frames of a blocked or stopped thread, in this process or another.
 * Context: one thread at a time, never a signal handler. */
#ifndef SB_PYTHON_OUTSIDE_H
#define SB_PYTHON_OUTSIDE_H

#include "capture/blocked_memory.h"
#include "capture/python/frames.h"

/* It serves one program. A zeroed one is ready. */
struct sb_python_outside {
    size_t module_count;           /* at the latest search */
    struct sb_python_cache *cache; /* NULL unless an interpreter was found */
    struct sb_python_interpreter interpreter;
    uint64_t reader; /* set it to 0 if a part is lost on its way */
};

/* Leaves it zeroed. */
void sb_python_outside_deinit(struct sb_python_outside *outside);

/* Searches the process for an interpreter, unless it has as many modules as at the last search. */
void sb_python_outside_search(struct sb_python_outside *outside, int pid, uint32_t tid,
                              size_t module_count);

/* As sb_python_capture(), right after `stacks` has copied the thread's stack. */
size_t sb_python_outside_capture(struct sb_python_outside *outside,
                                 const struct sb_stack_reader *stacks, uint32_t tid,
                                 bool is_thorough, void *extra, size_t used_bytes);

/* Whether the process has an interpreter of a known version. */
bool sb_process_runs_python(int pid);

#endif
