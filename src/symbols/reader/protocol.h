/* What passes between the symbolizer and its reader process, stackbeat-names.
 *
 * A request is one packet on a SOCK_SEQPACKET socket, with the module's descriptor if there is one.
 * It is complete in itself, so a reader can be replaced at any time. Messages come back through a
 * pipe, with one answer for each request, in order. */
#ifndef SB_SYMBOLS_READER_PROTOCOL_H
#define SB_SYMBOLS_READER_PROTOCOL_H

#include "symbols/symbol_table.h"

#include <limits.h>
#include <stddef.h>
#include <sys/socket.h>

#define SB_READER_PROGRAM "stackbeat-names"

/* The reader's arguments: a word made of these letters, then the debug folders. */
#define SB_READER_DEBUGINFOD "d"
#define SB_READER_QUIET "q"
#define SB_READER_LIST_FILES "l"

enum {
    SB_READER_REQUEST_FD = 0,
    SB_READER_MESSAGE_FD = 1,
    SB_BUILD_ID_TEXT_BYTES = 129,
    SB_REQUEST_MAX_PLACES = 2048,
    SB_MAX_INLINE_DEPTH = 256,
};

/* Sent without its unused places. One with no places just has the module's files loaded. */
struct sb_name_request {
    uint32_t place_count;
    uint32_t pid;       /* a process whose root folder is searched too; 0 for none */
    bool file_offsets;  /* the places are offsets in the file, not file addresses */
    bool wants_callees; /* the answer for a place is the function that the source calls there */
    char build_id[SB_BUILD_ID_TEXT_BYTES];
    char path[PATH_MAX];
    struct sb_code_place places[SB_REQUEST_MAX_PLACES];
};

static inline size_t sb_request_bytes(size_t place_count)
{
    return offsetof(struct sb_name_request, places) + place_count * sizeof(struct sb_code_place);
}

union sb_descriptor_message {
    struct cmsghdr header;
    char room[CMSG_SPACE(sizeof(int))];
};

/* A message is a 32-bit size and that many bytes. An empty one says that the reader is alive.
 * Any other is an answer. Its numbers have 32 bits and its strings end in NUL:
 *
 *     answer   = place... warning
 *     place    = frame_count frame...                 innermost first; none if it has no name
 *     frame    = line function_number [function]      a function is spelled out at its first use
 *     function = start_line name system_name file plain_length is_static declared_in
 */

#endif
