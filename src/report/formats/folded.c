#include "report/formats/folded.h"

#include "base/error.h"
#include "base/text.h"
#include "report/call_tree.h"
#include "report/rounding.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Every frame's name as it appears in a line; that of frame i is text[starts[i]..starts[i + 1]). */
struct spellings {
    char *text;
    size_t *starts;
};

/* The format has no way to quote, so ';' becomes ':' and line breaks are escaped. */
static int spell_frames(const struct sb_frames *frames, struct spellings *out)
{
    size_t size = 0;
    FILE *stream;

    out->starts = calloc(frames->frames.count + 1, sizeof *out->starts);
    stream = out->starts ? open_memstream(&out->text, &size) : NULL;
    if (!stream)
        return sb_fail_no_memory();
    for (size_t i = 0; i < frames->frames.count; i++) {
        sb_text_print(frames->frames.items[i].name, stream);
        out->starts[i + 1] = (size_t)ftell(stream);
    }
    if (ferror(stream) | fclose(stream) || !out->text)
        return sb_fail_no_memory();
    for (char *next = out->text; (next = strchr(next, ';'));)
        *next = ':';
    return 0;
}

static int write_lines(const struct sb_call_tree *tree, const struct spellings *names,
                       struct sb_rounding rounding, FILE *stream)
{
    SB_ARRAY(char) line = { 0 };
    SB_ARRAY(size_t) starts = { 0 }; /* where each frame of the line begins */
    size_t depth = 0;
    int error = 0;

    for (uint32_t id = 0; (id = sb_call_tree_next(tree, id, true, &depth));) {
        const struct sb_call_node *node = &tree->nodes.items[id];
        size_t start = names->starts[node->frame], length = names->starts[node->frame + 1] - start;
        int64_t periods;

        if (starts.count >= depth) {
            line.count = starts.items[depth - 1];
            starts.count = depth - 1;
        }
        error = SB_ARRAY_PUSH(&starts, line.count) ?: SB_ARRAY_RESERVE(&line, length + 1);
        if (error)
            break;
        if (depth > 1)
            line.items[line.count++] = ';';
        memcpy(line.items + line.count, names->text + start, length);
        line.count += length;

        periods = sb_rounding_add(&rounding, node->self);
        if (periods) {
            fwrite(line.items, 1, line.count, stream);
            fprintf(stream, " %" PRId64 "\n", periods);
        }
    }
    free(line.items);
    free(starts.items);
    return error;
}

int sb_folded_write(const struct sb_profile *profile, const struct sb_output_options *options,
                    FILE *stream)
{
    struct spellings names = { 0 };
    struct sb_call_tree tree;
    int error = sb_call_tree_init(&tree, profile, SB_SAME_NAME, SB_SIBLINGS_BY_NAME)
                    ?: spell_frames(&tree.frames, &names)
                    ?: write_lines(&tree, &names, sb_rounding_to_periods(profile), stream);

    (void)options;
    free(names.text);
    free(names.starts);
    sb_call_tree_deinit(&tree);
    return error;
}
