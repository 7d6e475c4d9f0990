#include "profile/read.h"

#include "base/error.h"
#include "profile/pprof.h"

#include <errno.h>
#include <fcntl.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define ZLIB_CONST
#include <zlib.h>

#define MIB(count) ((size_t)(count) << 20)

enum {
    STEP_BYTES = 256 * 1024,
    GZIP_WINDOW_BITS = 15 + 16
};

static bool starts_with(const void *bytes, size_t size, const char *magic)
{
    return size >= strlen(magic) && !memcmp(bytes, magic, strlen(magic));
}

static bool is_gzip(const void *bytes, size_t size)
{
    return starts_with(bytes, size, "\x1f\x8b");
}

static int fail_too_large(void)
{
    return sb_fail(EFBIG, "it holds more than the limit of %d MiB", SB_READ_MAX_MIB);
}

static int inflate_step(z_stream *gzip, size_t input_bytes, struct sb_bytes *out, bool *done)
{
    int status;

    if (SB_ARRAY_RESERVE(out, STEP_BYTES))
        return -ENOMEM;
    gzip->next_out = out->items + out->count;
    gzip->avail_out = STEP_BYTES;
    status = inflate(gzip, Z_NO_FLUSH);
    out->count += STEP_BYTES - gzip->avail_out;

    if (out->count > MIB(SB_READ_MAX_MIB))
        return fail_too_large();
    if (out->count > MIB(SB_READ_ANY_RATIO_MIB) &&
        out->count / SB_READ_MAX_RATIO > input_bytes - gzip->avail_in)
        return sb_fail(EFBIG, "it expands past the limit of %d MiB for data compressed %d-fold",
                       SB_READ_ANY_RATIO_MIB, SB_READ_MAX_RATIO);
    if (status == Z_MEM_ERROR)
        return sb_fail_no_memory();
    if (status == Z_BUF_ERROR)
        return sb_fail(EINVAL, "it is truncated: its gzip data ends early");
    if (status != Z_OK && status != Z_STREAM_END)
        return sb_fail(EINVAL, "its gzip data is corrupt: %s", gzip->msg ?: "unknown cause");
    /* A gzip file may have several members. */
    *done = status == Z_STREAM_END && !gzip->avail_in;
    if (status == Z_STREAM_END)
        inflateReset(gzip);
    return 0;
}

static int gunzip(const void *bytes, size_t size, struct sb_bytes *out)
{
    z_stream gzip = { .next_in = bytes, .avail_in = (uInt)size };
    bool done = false;
    int error = 0;

    if (inflateInit2(&gzip, GZIP_WINDOW_BITS) != Z_OK)
        return sb_fail_no_memory();
    while (!error && !done)
        error = inflate_step(&gzip, size, out, &done);
    inflateEnd(&gzip);
    return error;
}

/* This is what redirecting a program's output gives in Windows PowerShell. */
static int decode_utf16(const void *bytes, size_t size, struct sb_profile **out)
{
    size_t capacity = 2 * size, room = capacity;
    char *text = malloc(capacity), *input = (char *)bytes, *output = text;
    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    bool opened = (intptr_t)converter != -1;
    int error;

    if (!text)
        error = sb_fail_no_memory();
    else if (!opened || iconv(converter, &input, &size, &output, &room) == (size_t)-1)
        error = sb_fail(EINVAL, "its UTF-16 text cannot be read; save it as UTF-8");
    else
        error = sb_folded_decode(text, capacity - room, out);
    if (opened)
        iconv_close(converter);
    free(text);
    return error;
}

static int decode(const void *bytes, size_t size, struct sb_profile **out)
{
    static const char utf8_mark[] = "\xef\xbb\xbf";
    size_t skipped = starts_with(bytes, size, utf8_mark) ? strlen(utf8_mark) : 0;

    if (!size)
        return sb_fail(EINVAL, "it is empty");
    if (starts_with(bytes, size, "PERFILE2"))
        return sb_fail(EINVAL, "it is perf's own data; `perf script | stackcollapse-perf.pl` "
                               "turns that into folded text");
    if (starts_with(bytes, size, "\xff\xfe") || starts_with(bytes, size, "\xfe\xff"))
        return decode_utf16(bytes, size, out);
    /* Text has no NUL. Every pprof has one: the length of its first string. */
    if (memchr(bytes, '\0', size))
        return sb_pprof_decode(bytes, size, out);
    return sb_folded_decode((const char *)bytes + skipped, size - skipped, out);
}

int sb_profile_read_bytes(const void *bytes, size_t size, struct sb_profile **out)
{
    struct sb_bytes plain = { 0 };
    int error;

    if (size > MIB(SB_READ_MAX_MIB))
        return fail_too_large();
    if (!is_gzip(bytes, size))
        return decode(bytes, size, out);
    error = gunzip(bytes, size, &plain) ?: decode(plain.items, plain.count, out);
    free(plain.items);
    return error;
}

static int read_all(int fd, struct sb_bytes *out)
{
    struct stat status;

    if (!fstat(fd, &status) && (size_t)status.st_size > MIB(SB_READ_MAX_MIB))
        return fail_too_large();
    while (out->count <= MIB(SB_READ_MAX_MIB)) {
        ssize_t size;

        if (SB_ARRAY_RESERVE(out, STEP_BYTES))
            return -ENOMEM;
        size = read(fd, out->items + out->count, STEP_BYTES);
        if (size == 0)
            return 0;
        if (size < 0 && errno != EINTR)
            return sb_fail(errno, "%s", strerror(errno));
        out->count += (size_t)SB_MAX(size, 0);
    }
    return fail_too_large();
}

int sb_profile_read_file(const char *path, struct sb_profile **out)
{
    bool is_stdin = !strcmp(path, "-");
    int fd = is_stdin ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct sb_bytes contents = { 0 };
    int error = fd < 0 ? sb_fail(errno, "%s", strerror(errno)) : read_all(fd, &contents);

    if (fd >= 0 && !is_stdin)
        close(fd);
    error = error ?: sb_profile_read_bytes(contents.items, contents.count, out);
    free(contents.items);
    if (error)
        return sb_fail(-error, "cannot read %s: %s", is_stdin ? "standard input" : path,
                       sb_last_error());
    return 0;
}
