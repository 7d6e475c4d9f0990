/* Copies the stack of a thread that stands still, in this process or another.
 *
 * The kernel does the copying, through /proc/PID/mem, so no address can make it fault. */
#ifndef SB_CAPTURE_BLOCKED_MEMORY_H
#define SB_CAPTURE_BLOCKED_MEMORY_H

#include "base/array.h"
#include "capture/snapshot.h"

enum {
    SB_STACK_WINDOW_MIN_BYTES = 16 << 10,
    SB_STACK_WINDOW_MAX_BYTES = 8 << 20, /* the usual limit on a stack */
};

struct sb_address_range {
    uint64_t start, end;
    bool is_shared;
};

struct sb_stack_reader {
    int pid;               /* 0: this process, in which no descriptor outlives a call */
    int memory_descriptor; /* or -1 */
    SB_ARRAY(struct sb_address_range) writable; /* the mappings as last read, ascending */
    bool has_peeked_at_mappings;
    SB_ARRAY(unsigned char) copy;
};

/* How much of one thread's stack to copy. The first frame of a fiber or goroutine is anywhere in a
 * large mapping, so the copy starts small and grows when a walk needs more. Starts zeroed. */
struct sb_stack_window {
    size_t size_bytes;    /* 0 for the smallest */
    bool filled;          /* the latest copy ended before its mapping did */
    uint64_t checked_end; /* an end of mapping that cut a walk and was then read again */
    uint64_t end;         /* of the latest copy */
};

void sb_stack_reader_init(struct sb_stack_reader *reader, int pid);
void sb_stack_reader_deinit(struct sb_stack_reader *reader);

/* Copies the stack that `sp` is on. *out is valid until the next call, and is empty if `sp` is
 * in no writable mapping.
 * Failure: -ESRCH, -EACCES, -ENOMEM or -EMFILE. */
int sb_stack_reader_copy(struct sb_stack_reader *reader, uint32_t tid, uint64_t sp,
                         struct sb_stack_window *window, struct sb_stack_copy *out);

/* Copies private, writable memory from an address that may be wrong. Returns how much. */
size_t sb_stack_reader_peek(struct sb_stack_reader *reader, uint32_t tid, uint64_t address,
                            size_t size_bytes, void *out);

/* Call after the last peek of a look. */
void sb_stack_reader_end_peeks(struct sb_stack_reader *reader);

/* Call after a walk ran off the end of the copy. Returns whether another copy may hold more. */
bool sb_stack_reader_widen(struct sb_stack_reader *reader, struct sb_stack_window *window);

#endif
