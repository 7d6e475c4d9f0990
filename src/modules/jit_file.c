/* The formats are those of jit-interface.txt and jitdump-specification.txt in Linux's tools/perf.
 */
#include "modules/jit_file.h"

#include "base/byte_reader.h"
#include "base/clock.h"
#include "base/error.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    CHUNK_BYTES = 64 << 10,
    MAX_NAME_BYTES = 4096,
    DUMP_MAGIC = 0x4a695444,
    DUMP_HEADER_BYTES = 40,
    DUMP_FLAG_CPU_CLOCK = 1,
    RECORD_HEADER_BYTES = 16,
    RECORD_LOAD = 0,
    RECORD_MOVE = 1,
};

/* One look at the file. What is new in it was written between the two times. */
struct reading {
    struct sb_jit_file *file;
    uint64_t size_bytes;
    uint64_t earliest_ns, latest_ns;
};

static int add_code(struct sb_jit_file *file, struct sb_jit_code code, const char *name,
                    size_t name_length)
{
    int result = name_length == 0 ? -EINVAL
                                  : sb_jit_table_add(&file->table, code, name,
                                                     SB_MIN(name_length, (size_t)MAX_NAME_BYTES));

    file->newest_ns = SB_MAX(file->newest_ns, code.latest_ns);
    file->has_bad_records |= result == -EINVAL;
    return result == -EINVAL ? 0 : result;
}

/* Reads a hexadecimal number and the blanks after it. */
static bool read_hex(char **text, uint64_t *out)
{
    if (!isxdigit((unsigned char)**text))
        return false;
    *out = strtoull(*text, text, 16);

    size_t blanks = strspn(*text, " \t");

    *text += blanks;
    return blanks > 0;
}

static int parse_line(const struct reading *reading, char *line, bool is_last)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    /* The file's time of change is that of its last line. */
    struct sb_jit_code code = { .earliest_ns = is_last ? reading->latest_ns : reading->earliest_ns,
                                .latest_ns = reading->latest_ns };

    if (!strncmp(line, byte_order_mark, strlen(byte_order_mark)))
        line += strlen(byte_order_mark);
    line += strspn(line, " \t\r");
    if (*line == '\0')
        return 0;
    if (read_hex(&line, &code.start) && read_hex(&line, &code.size_bytes))
        return add_code(reading->file, code, line, strcspn(line, "\r"));
    reading->file->has_bad_records = true;
    return 0;
}

/* Each parse_chunk takes whole records from bytes that start at file->offset, and advances it. */
static int parse_map_chunk(const struct reading *reading, char *chunk, size_t size)
{
    struct sb_jit_file *file = reading->file;
    bool ends_file = file->offset + size >= reading->size_bytes;
    char *limit = chunk + size, *end = memchr(chunk, '\n', size);
    bool is_cut = !end && size == CHUNK_BYTES;

    if (is_cut)
        end = limit - 1;
    for (char *line = chunk; end;) {
        char *next_end = memchr(end + 1, '\n', (size_t)(limit - end - 1));

        *end = '\0';
        if (!file->in_long_line && parse_line(reading, line, ends_file && !next_end) < 0)
            return -ENOMEM;
        file->in_long_line = is_cut;
        file->offset += (uint64_t)(end + 1 - line);
        line = end + 1;
        end = next_end;
    }
    return 0;
}

/* `body` may lack the end of a long record, which is only the code itself. */
static int parse_record(const struct reading *reading, uint64_t type, uint64_t time_ns,
                        struct sb_byte_reader body)
{
    struct sb_jit_file *file = reading->file;
    struct sb_jit_code code = { .earliest_ns = time_ns, .latest_ns = time_ns };
    const char *name;
    size_t name_length;

    if (file->has_foreign_clock || time_ns > file->read_ns + SB_NS_PER_S) {
        code.earliest_ns = reading->earliest_ns;
        code.latest_ns = reading->latest_ns;
    }
    sb_read_bytes(&body, 16); /* pid, tid, and a copy of the address */
    code.start = sb_read_unsigned(&body, 8);
    if (type == RECORD_LOAD) {
        code.size_bytes = sb_read_unsigned(&body, 8);
        sb_read_bytes(&body, 8); /* index */
        name = (const char *)body.next;
        name_length = strnlen(name, sb_bytes_left(&body));
    } else {
        name = sb_jit_table_find(&file->table, code.start, code.latest_ns).name;
        name_length = name ? strlen(name) : 0;
        code.start = sb_read_unsigned(&body, 8);
        code.size_bytes = sb_read_unsigned(&body, 8);
    }
    file->has_bad_records |= body.failed;
    return body.failed || name_length == 0 ? 0 : add_code(file, code, name, name_length);
}

static void parse_dump_header(struct sb_jit_file *file, struct sb_byte_reader chunk)
{
    uint64_t magic = sb_read_unsigned(&chunk, 4);

    sb_read_bytes(&chunk, 4); /* version */

    uint64_t size_bytes = sb_read_unsigned(&chunk, 4);

    sb_read_bytes(&chunk, 20); /* machine, padding, pid, time */
    file->has_foreign_clock = sb_read_unsigned(&chunk, 8) & DUMP_FLAG_CPU_CLOCK;
    if (chunk.failed)
        return;
    if (magic == DUMP_MAGIC && size_bytes >= DUMP_HEADER_BYTES)
        file->offset = size_bytes;
    else
        file->has_bad_records = true;
}

static int parse_dump_chunk(const struct reading *reading, char *bytes, size_t size)
{
    struct sb_byte_reader chunk = sb_byte_reader(bytes, size);
    struct sb_jit_file *file = reading->file;

    if (file->offset == 0) {
        parse_dump_header(file, chunk);
        return 0;
    }
    for (bool is_first = true; sb_bytes_left(&chunk) >= RECORD_HEADER_BYTES; is_first = false) {
        uint64_t type = sb_read_unsigned(&chunk, 4), size_bytes = sb_read_unsigned(&chunk, 4);
        uint64_t time_ns = sb_read_unsigned(&chunk, 8);

        /* When Python forks, both processes flush the same buffer, header and all. */
        if (type == DUMP_MAGIC)
            size_bytes = DUMP_HEADER_BYTES;
        uint64_t body_bytes = size_bytes - RECORD_HEADER_BYTES;

        if (size_bytes < RECORD_HEADER_BYTES) {
            file->has_bad_records = true;
            break;
        }
        if (file->offset + size_bytes > reading->size_bytes ||
            (body_bytes > sb_bytes_left(&chunk) && !is_first))
            break;
        struct sb_byte_reader body =
            sb_read_part(&chunk, SB_MIN(body_bytes, sb_bytes_left(&chunk)));

        if ((type == RECORD_LOAD || type == RECORD_MOVE) &&
            parse_record(reading, type, time_ns, body) < 0)
            return -ENOMEM;
        file->offset += size_bytes;
    }
    return 0;
}

static int read_chunks(const struct reading *reading, int descriptor)
{
    struct sb_jit_file *file = reading->file;
    char *chunk = malloc(CHUNK_BYTES);
    int result = chunk ? 0 : sb_fail_no_memory();

    for (uint64_t offset = UINT64_MAX;
         result == 0 && offset != file->offset && file->offset < reading->size_bytes;) {
        offset = file->offset;

        size_t wanted = SB_MIN(reading->size_bytes - offset, (uint64_t)CHUNK_BYTES);
        ssize_t size = pread(descriptor, chunk, wanted, (off_t)offset);

        if (size > 0)
            result = file->format == SB_JIT_DUMP ? parse_dump_chunk(reading, chunk, (size_t)size)
                                                 : parse_map_chunk(reading, chunk, (size_t)size);
    }
    free(chunk);
    return result;
}

int sb_jit_file_read(struct sb_jit_file *file, int descriptor)
{
    uint64_t before_ns = sb_now_ns();
    struct stat status;

    if (fstat(descriptor, &status) < 0)
        return 0;
    uint64_t now_ns = sb_now_ns(), unix_now_ns = sb_clock_ns(CLOCK_REALTIME);
    uint64_t age_ns = unix_now_ns - SB_MIN(sb_timespec_to_ns(status.st_mtim), unix_now_ns);
    struct reading reading = { file, (uint64_t)status.st_size, file->read_ns,
                               now_ns - SB_MIN(age_ns, now_ns - file->read_ns) };
    int result = 0;

    file->read_ns = before_ns;
    /* A shorter file has been started afresh, as it is after exec(). */
    if (reading.size_bytes < file->offset) {
        file->offset = 0;
        file->in_long_line = false;
    }
    if (reading.size_bytes > file->offset)
        result = read_chunks(&reading, descriptor);
    file->has_partial_end = file->offset != reading.size_bytes;
    return result;
}
