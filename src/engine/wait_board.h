/* Reads what libstackbeat-locks.so sends through a ring, and the board of its open waits. */
#ifndef SB_ENGINE_WAIT_BOARD_H
#define SB_ENGINE_WAIT_BOARD_H

#include "engine/images.h"

struct sb_board_reader {
    struct sb_wait_board *board; /* NULL if locks are not profiled */
    uint64_t start_ns;           /* when the recording last began or went on */
    uint64_t alive_ns;           /* the images that there are had not ended by then */
};

/* `bytes` are those of a message, which may be corrupt. */
int sb_board_reader_add_charges(const struct sb_board_reader *reader,
                                struct sb_recording *recording, struct sb_process *process,
                                uint64_t time_ns, const void *bytes, size_t size_bytes);

/* Passes the image's open waits on, as they are at `time_ns`. Drain the ring first. */
int sb_board_reader_look(const struct sb_board_reader *reader, struct sb_recording *recording,
                         const struct sb_image *image, enum sb_board_occasion occasion,
                         uint64_t time_ns);

/* The same for an image that is gone, whose cells it then frees. */
void sb_board_reader_forget(const struct sb_board_reader *reader, struct sb_recording *recording,
                            const struct sb_image *image);

#endif
