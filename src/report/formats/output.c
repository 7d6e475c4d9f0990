#include "report/formats/output.h"

#include "base/atomic_file.h"
#include "base/error.h"
#include "model/pprof.h"
#include "report/formats/folded.h"
#include "report/formats/gecko.h"
#include "report/formats/html.h"
#include "report/formats/speedscope.h"
#include "report/formats/svg.h"
#include "report/hide.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

static int write_pprof(const struct sb_profile *profile, const struct sb_output_options *options,
                       FILE *stream)
{
    struct sb_bytes bytes;
    int error = sb_pprof_encode(profile, &bytes, NULL);

    (void)options;
    if (error)
        return error;
    fwrite(bytes.items, 1, bytes.count, stream);
    free(bytes.items);
    return 0;
}

/* pprof keeps everything, and the page has a switch. */
static int write_folding(sb_writer *write, const struct sb_profile *profile,
                         const struct sb_output_options *options, FILE *stream)
{
    struct sb_profile *folded = NULL;
    bool folds = write != write_pprof && write != sb_html_write && !options->shows_interpreter &&
                 !options->diff;
    int error = (folds ? sb_fold_interpreter(profile, &folded) : 0)
                    ?: write(folded ?: profile, options, stream);

    sb_profile_destroy(folded);
    return error;
}

struct format {
    const char *extension; /* without its dot; also the FORMAT of FORMAT:PATH */
    sb_writer *write;
    bool shows_differences;
    const char *purpose;
};

/* The first that matches wins, so an extension comes before any shorter one that it ends in. */
static const struct format formats[] = {
    { "html", sb_html_write, true, "a page with a flame graph, timeline and function table" },
    { "svg", sb_svg_write, true, "a flame graph as a picture" },
    { "pb.gz", write_pprof, false, "gzipped pprof, which keeps everything" },
    { "pprof", write_pprof, false, "the same" },
    { "folded", sb_folded_write, false, "one line of text for each stack" },
    { "speedscope.json", sb_speedscope_write, false, "for speedscope" },
    { "json", sb_gecko_write, false, "for the Firefox Profiler and Perfetto" },
};

void sb_output_print_formats(FILE *stream)
{
    for (size_t i = 0; i < SB_COUNT_OF(formats); i++)
        fprintf(stream, "  .%-17s%s\n", formats[i].extension, formats[i].purpose);
    fputs("  FORMAT:PATH names the format of any path, as in folded:- for standard output.\n",
          stream);
}

static int fail_unknown_format(const char *output)
{
    char known[128] = "";

    for (size_t i = 0, length = 0; i < SB_COUNT_OF(formats); i++)
        length += (size_t)snprintf(known + length, sizeof known - length, "%s.%s", i ? ", " : "",
                                   formats[i].extension);
    return sb_fail(EINVAL,
                   "cannot tell the format of '%s': end its name in one of %s, "
                   "or put the format first, as in folded:%s",
                   output, known, output);
}

/* Returns NULL, after sb_fail(), if the format is unknown. */
static const struct format *find_format(const char *output, const char **path)
{
    size_t output_length = strlen(output);

    for (size_t i = 0; i < SB_COUNT_OF(formats); i++) {
        size_t length = strlen(formats[i].extension);

        if (!strncmp(output, formats[i].extension, length) && output[length] == ':') {
            *path = strcmp(output + length, ":-") ? output + length + 1 : "/dev/fd/1";
            return &formats[i];
        }
    }
    for (size_t i = 0; i < SB_COUNT_OF(formats); i++) {
        size_t length = strlen(formats[i].extension);

        if (output_length > length && output[output_length - length - 1] == '.' &&
            !strcasecmp(output + output_length - length, formats[i].extension)) {
            *path = output;
            return &formats[i];
        }
    }
    fail_unknown_format(output);
    return NULL;
}

int sb_output_check(const char *output)
{
    const char *path;

    return find_format(output, &path) ? sb_atomic_file_check(path) : -EINVAL;
}

int sb_output_check_differential(const char *output)
{
    const char *path;
    const struct format *format = find_format(output, &path);

    if (!format || !format->shows_differences)
        return sb_fail(EINVAL, "'%s' cannot hold a differential flame graph: use .html or .svg",
                       output);
    return sb_atomic_file_check(path);
}

bool sb_output_is_stdout(const char *output)
{
    struct stat file, standard;
    const char *path;

    return find_format(output, &path) && !stat(path, &file) && !fstat(STDOUT_FILENO, &standard) &&
           file.st_dev == standard.st_dev && file.st_ino == standard.st_ino;
}

struct sink {
    struct sb_atomic_file file;
    int error; /* of the first write that failed */
};

static ssize_t write_to_sink(void *cookie, const char *bytes, size_t size)
{
    struct sink *sink = cookie;

    sink->error = sink->error ?: sb_atomic_file_append(&sink->file, bytes, size);
    return sink->error ? 0 : (ssize_t)size;
}

int sb_output_write(const char *output, const struct sb_profile *profile,
                    const struct sb_output_options *options)
{
    static const struct sb_output_options defaults;
    char buffer[64 * 1024];
    const char *path;
    const struct format *format = find_format(output, &path);
    struct sink sink = { 0 };
    FILE *stream;
    int error = format ? sb_atomic_file_open(&sink.file, path, SB_FILE_SHARED) : -EINVAL;

    if (error)
        return error;
    stream = fopencookie(&sink, "w", (cookie_io_functions_t){ .write = write_to_sink });
    if (stream) {
        setvbuf(stream, buffer, _IOFBF, sizeof buffer);
        error = write_folding(format->write, profile, options ?: &defaults, stream);
        fclose(stream);
    } else {
        error = sb_fail_no_memory();
    }
    if (error || sink.error) {
        sb_atomic_file_discard(&sink.file);
        return error ?: sink.error;
    }
    return sb_atomic_file_commit(&sink.file, false);
}
