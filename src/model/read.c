#include "model/read.h"

#include "base/error.h"
#include "model/foreign.h"
#include "model/pprof.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#define GZIP_MAGIC "\x1f\x8b"
#define MIB(count) ((size_t)(count) << 20)

enum { STEP_BYTES = 256 * 1024, GZIP_WINDOW_BITS = 15 + 16 };

static bool starts_with(const void *bytes, size_t size, const char *magic)
{
    return size >= strlen(magic) && !memcmp(bytes, magic, strlen(magic));
}

static int fail_too_large(void)
{
    return sb_fail(EFBIG, "it holds more than the limit of %d MiB", SB_READ_MAX_MIB);
}

/* Bytes that are in memory, and then any that are still in a file. */
struct input {
    const unsigned char *bytes;
    size_t size;
    int fd; /* -1 once it has no more */
    struct sb_bytes buffer;
};

/* Appends the next part of the file to the buffer, and makes the whole buffer the bytes. */
static int read_more(struct input *input)
{
    struct sb_bytes *buffer = &input->buffer;
    ssize_t size;

    if (SB_ARRAY_RESERVE(buffer, STEP_BYTES))
        return -ENOMEM;
    do
        size = read(input->fd, buffer->items + buffer->count, STEP_BYTES);
    while (size < 0 && errno == EINTR);
    if (size < 0)
        return sb_fail(errno, "%s", strerror(errno));
    if (size == 0)
        input->fd = -1;
    buffer->count += (size_t)size;
    input->bytes = buffer->items;
    input->size = buffer->count;
    return 0;
}

static int read_at_least(struct input *input, size_t size)
{
    int error = 0;

    while (!error && input->fd >= 0 && input->size < size)
        error = read_more(input);
    return error;
}

static int check_expansion(size_t compressed_bytes, size_t bytes)
{
    if (bytes > MIB(SB_READ_MAX_MIB))
        return fail_too_large();
    if (bytes > MIB(SB_READ_ANY_RATIO_MIB) && bytes / SB_READ_MAX_RATIO > compressed_bytes)
        return sb_fail(EFBIG, "it expands past the limit of %d MiB for data compressed %d-fold",
                       SB_READ_ANY_RATIO_MIB, SB_READ_MAX_RATIO);
    return 0;
}

static int inflate_step(z_stream *gzip, struct input *input, struct sb_bytes *out)
{
    int status;

    if (SB_ARRAY_RESERVE(out, STEP_BYTES))
        return -ENOMEM;
    gzip->next_in = input->bytes;
    gzip->avail_in = (uInt)input->size;
    gzip->next_out = out->items + out->count;
    gzip->avail_out = STEP_BYTES;
    status = inflate(gzip, Z_NO_FLUSH);
    out->count += STEP_BYTES - gzip->avail_out;
    input->bytes = gzip->next_in;
    input->size = gzip->avail_in;

    if (status == Z_MEM_ERROR)
        return sb_fail_no_memory();
    if (status == Z_BUF_ERROR)
        return sb_fail(EINVAL, "it is truncated: its gzip data ends early");
    if (status != Z_OK && status != Z_STREAM_END)
        return sb_fail(EINVAL, "its gzip data is corrupt: %s", gzip->msg ?: "unknown cause");
    /* Another member may follow. Between members, total_in is 0. */
    if (status == Z_STREAM_END)
        inflateReset(gzip);
    return 0;
}

/* Holds only one step of the compressed data at a time. */
static int gunzip(struct input *input, struct sb_bytes *out)
{
    size_t compressed_bytes = 0;
    z_stream gzip = { 0 };
    int error = 0;

    if (inflateInit2(&gzip, GZIP_WINDOW_BITS) != Z_OK)
        return sb_fail_no_memory();
    while (!error && (input->size || gzip.total_in)) {
        size_t size_before = input->size;

        error = inflate_step(&gzip, input, out);
        compressed_bytes += size_before - input->size;
        input->buffer.count = 0;
        error = error ?: check_expansion(compressed_bytes, out->count) ?: read_at_least(input, 1);
    }
    inflateEnd(&gzip);
    return error;
}

static int decode_text(const char *text, size_t size, struct sb_profile **out)
{
    return sb_refuse_lookalike(text, size)
               ?: sb_explain_foreign(text, size, sb_folded_decode(text, size, out));
}

static uint32_t utf16_unit(const unsigned char *bytes, size_t at)
{
    bool is_big_endian = bytes[0] == 0xfe;

    return (uint32_t)bytes[at + !is_big_endian] << 8 | bytes[at + is_big_endian];
}

static char *write_utf8(char *out, uint32_t code)
{
    static const unsigned char leads[] = { 0, 0xc0, 0xe0, 0xf0 };
    int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

    *out++ = (char)(leads[more] | code >> 6 * more);
    while (more-- > 0)
        *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
    return out;
}

/* This is what redirecting a program's output gives in Windows PowerShell. iconv() would need a
 * module of glibc's, which a small container lacks. */
static int decode_utf16(const unsigned char *bytes, size_t size, struct sb_profile **out)
{
    enum { HIGH_HALF = 0xd800, LOW_HALF = 0xdc00, HALF_VALUES = 0x400 };
    char *text = malloc(2 * size), *end = text;
    bool is_valid = size % 2 == 0;

    if (!text)
        return sb_fail_no_memory();
    for (size_t at = 2; is_valid && at < size; at += 2) {
        uint32_t code = utf16_unit(bytes, at);

        if (code - HIGH_HALF < 2 * HALF_VALUES) {
            at += 2;
            uint32_t low = at < size ? utf16_unit(bytes, at) - LOW_HALF : HALF_VALUES;

            is_valid = code < LOW_HALF && low < HALF_VALUES;
            code = 0x10000 + (code - HIGH_HALF) * HALF_VALUES + low % HALF_VALUES;
        }
        end = write_utf8(end, code);
    }
    int error = is_valid ? decode_text(text, (size_t)(end - text), out)
                         : sb_fail(EINVAL, "its UTF-16 text cannot be read; save it as UTF-8");
    free(text);
    return error;
}

static int decode(const void *bytes, size_t size, struct sb_profile **out)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    size_t skipped = starts_with(bytes, size, utf8_mark) ? strlen(utf8_mark) : 0;

    if (!size)
        return sb_fail(EINVAL, "it is empty");
    if (starts_with(bytes, size, "\xff\xfe") || starts_with(bytes, size, "\xfe\xff"))
        return decode_utf16(bytes, size, out);
    /* Text has no NUL. Every pprof has one: the length of its first string. */
    if (memchr(bytes, '\0', size))
        return sb_explain_foreign(bytes, size, sb_pprof_decode(bytes, size, out));
    return decode_text((const char *)bytes + skipped, size - skipped, out);
}

static int read_input(struct input *input, struct sb_profile **out)
{
    struct sb_bytes plain = { 0 };
    int error = read_at_least(input, strlen(GZIP_MAGIC));

    if (!error && !starts_with(input->bytes, input->size, GZIP_MAGIC))
        error = read_at_least(input, MIB(SB_READ_MAX_MIB) + 1);
    if (error)
        return error;
    if (input->size > MIB(SB_READ_MAX_MIB))
        return fail_too_large();
    if (!starts_with(input->bytes, input->size, GZIP_MAGIC))
        return decode(input->bytes, input->size, out);
    error = gunzip(input, &plain) ?: decode(plain.items, plain.count, out);
    free(plain.items);
    return error;
}

int sb_profile_read_bytes(const void *bytes, size_t size, struct sb_profile **out)
{
    return read_input(&(struct input){ .bytes = bytes, .size = size, .fd = -1 }, out);
}

int sb_profile_read_file(const char *path, struct sb_profile **out)
{
    bool is_stdin = !strcmp(path, "-");
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct input input = { .fd = fd };
    struct stat status;
    int error;

    if (fd < 0 || fstat(fd, &status))
        error = sb_fail(errno, "%s", strerror(errno));
    else if ((size_t)status.st_size > MIB(SB_READ_MAX_MIB))
        error = fail_too_large();
    else
        error = read_input(&input, out);
    if (fd >= 0 && !is_stdin)
        close(fd);
    free(input.buffer.items);
    if (error)
        return sb_fail(-error, "cannot read %s: %s", is_stdin ? "standard input" : path,
                       sb_last_error());
    return 0;
}
