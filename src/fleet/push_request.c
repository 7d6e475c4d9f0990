#include "fleet/push_request.h"

#include "base/error.h"

#include <pb_encode.h>
#include <stdlib.h>
#include <string.h>

/* Field numbers of push.v1.PushRequest and the messages in it. */
enum {
    REQUEST_SERIES = 1,
    SERIES_LABEL = 1,
    SERIES_SAMPLE = 2,
    LABEL_NAME = 1,
    LABEL_VALUE = 2,
    SAMPLE_PROFILE = 1,
};

struct request {
    const struct sb_series *series;
    const struct sb_bytes *pprof;
};

/* No write can fail: a stream either only counts, or has the room that was counted. */
typedef void message_writer(pb_ostream_t *stream, const void *message);

static size_t size_of(message_writer *write, const void *message)
{
    pb_ostream_t counter = PB_OSTREAM_SIZING;

    write(&counter, message);
    return counter.bytes_written;
}

static void put_message(pb_ostream_t *stream, uint32_t field, message_writer *write,
                        const void *message)
{
    pb_encode_tag(stream, PB_WT_STRING, field);
    pb_encode_varint(stream, size_of(write, message));
    write(stream, message);
}

static void put_bytes(pb_ostream_t *stream, uint32_t field, const void *bytes, size_t size)
{
    pb_encode_tag(stream, PB_WT_STRING, field);
    pb_encode_string(stream, bytes, size);
}

static void write_label(pb_ostream_t *stream, const void *message)
{
    const struct sb_series_label *label = message;

    put_bytes(stream, LABEL_NAME, label->name, strlen(label->name));
    put_bytes(stream, LABEL_VALUE, label->value, strlen(label->value));
}

static void write_sample(pb_ostream_t *stream, const void *message)
{
    const struct sb_bytes *pprof = message;

    put_bytes(stream, SAMPLE_PROFILE, pprof->items, pprof->count);
}

static void write_series(pb_ostream_t *stream, const void *message)
{
    const struct request *request = message;

    for (size_t i = 0; i < request->series->count; i++)
        if (request->series->labels[i].value)
            put_message(stream, SERIES_LABEL, write_label, &request->series->labels[i]);
    put_message(stream, SERIES_SAMPLE, write_sample, request->pprof);
}

static void write_request(pb_ostream_t *stream, const void *message)
{
    put_message(stream, REQUEST_SERIES, write_series, message);
}

int sb_push_request_encode(const struct sb_series *series, const struct sb_bytes *pprof,
                           struct sb_bytes *out)
{
    const struct request request = { series, pprof };
    size_t size = size_of(write_request, &request);
    unsigned char *body = malloc(size);

    if (!body)
        return sb_fail_no_memory();
    pb_ostream_t stream = pb_ostream_from_buffer(body, size);
    write_request(&stream, &request);
    *out = (struct sb_bytes){ body, size, size };
    return 0;
}
