/* Reads the Python frames of a thread that stands still. Async-signal-safe. */
#ifndef SB_CAPTURE_PYTHON_FRAMES_H
#define SB_CAPTURE_PYTHON_FRAMES_H

#include "capture/python/interpreter.h"

#include <stdatomic.h>

enum { SB_PYTHON_CACHED_SITES = 4096, SB_PYTHON_CACHED_THREADS = 512, SB_PYTHON_OPEN_RECORDS = 64 };

struct sb_python_cached_site {
    _Atomic uint64_t check; /* the key xor the other two, so a torn entry misses */
    _Atomic uint64_t value;
    _Atomic uint64_t stamp_ns; /* of the record that holds its definition */
};

/* What earlier samples of one process found out. It starts zeroed, and threads share it. */
struct sb_python_cache {
    _Atomic uint32_t sample_count, latest_depth;
    _Atomic uint64_t code_type, text_type, bytes_type;
    struct {
        _Atomic uint64_t state; /* its PyThreadState; a hint */
        _Atomic uint32_t searches_to_skip;
    } threads[SB_PYTHON_CACHED_THREADS];
    /* The stamps of records that hold definitions and are still being written, by their hash. */
    _Atomic uint64_t open_records[SB_PYTHON_OPEN_RECORDS];
    struct sb_python_cached_site sites[SB_PYTHON_CACHED_SITES];
};

/* That of sb_python_own. */
extern struct sb_python_cache sb_python_own_cache;

struct sb_python_request {
    const struct sb_python_interpreter *interpreter;
    struct sb_python_cache *cache;
    uint64_t reader;   /* stands for whoever gets the part; each is sent definitions of its own */
    uint64_t stamp_ns; /* by which the reader orders records; 0 if each is read before the next */
    uint32_t tid;
    uint64_t thread_block; /* an address in libc's record of the thread, or 0 to go by `tid` */
    enum sb_python_access access;
    int descriptor;                /* for SB_PYTHON_FILE */
    struct sb_signal_stack *guard; /* for SB_PYTHON_GUARDED */
    bool is_thorough; /* time does not matter, so nothing in the cache goes unchecked */
};

/* Adds the frames to the `used_bytes` that sb_hooks_run() has written, which may be 0, and returns
 * the new size. The definitions among them count as sent. */
size_t sb_python_capture(const struct sb_python_request *request, void *extra, size_t used_bytes);

/* The same for the calling thread. `*reader` starts as 0. */
size_t sb_python_capture_self(_Atomic uint64_t *reader, uint64_t stamp_ns, uint32_t tid,
                              uintptr_t thread_pointer, void *extra, size_t used_bytes);

/* Call it once that record is in the ring. Only then do later ones rely on its definitions. */
void sb_python_note_committed(uint64_t stamp_ns);

/* Returns a new value for sb_python_request.reader. */
uint64_t sb_python_new_reader(void);

#endif
