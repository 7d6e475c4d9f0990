/* Starts, stops and talks to the reader process, without ever waiting for it unless asked to. */
#ifndef SB_SYMBOLS_CLIENT_READER_PROCESS_H
#define SB_SYMBOLS_CLIENT_READER_PROCESS_H

#include "base/array.h"
#include "base/byte_reader.h"
#include "symbols/client/symbolizer.h"
#include "symbols/reader/protocol.h"

/* A zeroed one is stopped. */
struct sb_reader_process {
    int keeper; /* the pid of the reader's parent; 0 if stopped */
    int requests, messages;
    bool has_spoken;
    SB_ARRAY(unsigned char) input;
    size_t input_used;
};

int sb_reader_process_start(struct sb_reader_process *reader,
                            const struct sb_symbolizer_options *options);
void sb_reader_process_stop(struct sb_reader_process *reader);

/* Returns false if there is no room for the request now. `descriptor` may be -1. */
bool sb_reader_process_send(struct sb_reader_process *reader, const struct sb_name_request *request,
                            int descriptor);

/* Takes the next message, which is valid until the next call.
 * Failure: -EAGAIN if none has come yet, -EPIPE if the reader has died, or -ENOMEM. */
int sb_reader_process_receive(struct sb_reader_process *reader, struct sb_byte_reader *out);

/* Returns when there is something to receive, or after the time, or on a signal. */
void sb_reader_process_wait(const struct sb_reader_process *reader, uint64_t timeout_ns);

#endif
