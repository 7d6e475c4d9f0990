#include "model/wire.h"

#include "base/error.h"

#include <errno.h>
#include <pb_decode.h>
#include <string.h>

static int fail_to_decode(const pb_istream_t *stream)
{
    return sb_fail(EINVAL, "it is not pprof, or is truncated or corrupt (protobuf: %s)",
                   stream->errmsg ?: "bad field");
}

int sb_wire_take_field(struct sb_span *message, struct sb_field *out)
{
    pb_istream_t stream = pb_istream_from_buffer(message->start, sb_span_size(*message));
    pb_wire_type_t type;
    uint64_t size;
    bool at_end;

    *out = (struct sb_field){ 0 };
    if (!pb_decode_tag(&stream, &type, &out->id, &at_end) || !out->id)
        return fail_to_decode(&stream);
    if (type == PB_WT_STRING) {
        if (!pb_decode_varint(&stream, &size))
            return fail_to_decode(&stream);
        if (size > stream.bytes_left) {
            stream.errmsg = "a field runs past the end";
            return fail_to_decode(&stream);
        }
        out->span.start = message->end - stream.bytes_left;
        message->start = out->span.end = out->span.start + size;
        return 0;
    }
    if (type == PB_WT_VARINT ? !pb_decode_varint(&stream, &out->number)
                             : !pb_skip_field(&stream, type))
        return fail_to_decode(&stream);
    message->start = message->end - stream.bytes_left;
    return 0;
}

int sb_wire_read_numbers(struct sb_span message, uint64_t *numbers, size_t count)
{
    memset(numbers, 0, count * sizeof *numbers);
    while (message.start < message.end) {
        struct sb_field field;
        int error = sb_wire_take_field(&message, &field);

        if (error)
            return error;
        if (field.id < count)
            numbers[field.id] = field.number;
    }
    return 0;
}

int sb_wire_append_numbers(const struct sb_field *field, sb_numbers *numbers)
{
    pb_istream_t stream = pb_istream_from_buffer(field->span.start, sb_span_size(field->span));

    if (!field->span.start)
        return SB_ARRAY_PUSH(numbers, field->number);
    if (SB_ARRAY_RESERVE(numbers, stream.bytes_left))
        return -ENOMEM;
    while (stream.bytes_left)
        if (!pb_decode_varint(&stream, &numbers->items[numbers->count++]))
            return fail_to_decode(&stream);
    return 0;
}
