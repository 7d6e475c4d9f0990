/* What a capture sends to its reader beside samples. Everything here is async-signal-safe. */
#ifndef SB_CAPTURE_MESSAGES_H
#define SB_CAPTURE_MESSAGES_H

#include "capture/target.h"

/* Sends the image, with its modules. Returns the epoch sent; 0 for none. */
uint32_t sb_capture_send_image(struct sb_capture *capture);

/* Returns false if the ring has no room. */
bool sb_capture_send(struct sb_capture *capture, enum sb_message message, const void *bytes,
                     size_t size_bytes);

/* Sends a request and waits, briefly, for the reader to serve it. */
void sb_capture_request(const struct sb_capture *capture, enum sb_request request, int subject,
                        uint32_t detail);

#endif
