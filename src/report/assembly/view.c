#include "report/assembly/view.h"

#include "base/complain.h"
#include "base/error.h"
#include "base/text.h"
#include "report/choice.h"
#include "report/listing.h"
#include "report/names.h"
#include "report/tally.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Of a function longer than WHOLE_INSTRUCTIONS, only what is near the weight that was asked about
 * is shown. */
enum { WHOLE_INSTRUCTIONS = 150, CONTEXT_INSTRUCTIONS = 6 };

struct read_source {
    const char *path;
    struct sb_source_file source;
};

struct assembly_listing {
    const struct sb_printer *printer;
    const struct sb_assembly *assembly;
    bool *is_shown; /* by instruction */
    SB_ARRAY(struct read_source) sources;
};

/* Returns NULL if the instruction has no line, or without memory. */
static const struct sb_source_file *source_of(struct assembly_listing *listing,
                                              const struct sb_listed_instruction *instruction,
                                              bool *is_new)
{
    struct read_source *read;

    *is_new = false;
    for (size_t i = 0; instruction->line && i < listing->sources.count; i++)
        if (!strcmp(listing->sources.items[i].path, instruction->file))
            return &listing->sources.items[i].source;
    if (!instruction->line || SB_ARRAY_RESERVE(&listing->sources, 1))
        return NULL;
    *is_new = true;
    read = &listing->sources.items[listing->sources.count++];
    read->path = instruction->file;
    sb_source_read(&read->source, read->path, listing->printer->source_folder);
    return &read->source;
}

static void print_short_name(const char *before, const char *name, const char *after, FILE *stream)
{
    char *shortened = *name ? sb_name_short(name) : NULL;

    if (shortened) {
        fputs(before, stream);
        sb_text_print(shortened, stream);
        fputs(after, stream);
    }
    free(shortened);
}

static void print_source(struct assembly_listing *listing,
                         const struct sb_listed_instruction *instruction)
{
    FILE *stream = listing->printer->stream;
    bool is_new;
    const struct sb_source_file *source = source_of(listing, instruction, &is_new);
    const char *text = source ? sb_source_line(source, instruction->line) : NULL;

    fprintf(stream, "%*s", SB_WEIGHTS_COLUMNS, "");
    if (!source) {
        fputs("(no line)\n", stream);
        return;
    }
    sb_text_print(basename(instruction->file), stream);
    fprintf(stream, ":%" PRIu32, instruction->line);
    print_short_name(" in ", instruction->inlined, "", stream);
    /* Libraries' sources are rarely here, but text that may be wrong is marked wherever it is. */
    if (is_new && (text || !*instruction->inlined))
        fputs(sb_source_state(source, listing->printer->profile).warning, stream);
    else if (sb_source_is_newer(source, listing->printer->profile))
        fputs(" (CHANGED)", stream);
    if (text) {
        fputs("  ", stream);
        sb_print_source_text(text + strspn(text, " \t"), stream);
    }
    fputc('\n', stream);
}

static void print_instruction(const struct assembly_listing *listing, size_t index)
{
    const struct sb_listed_instruction *instruction = &listing->assembly->instructions.items[index];
    const struct sb_printer *printer = listing->printer;
    FILE *stream = printer->stream;

    if (instruction->total)
        sb_print_weights(printer->profile, instruction->self, instruction->total, printer->total,
                         stream);
    else
        fprintf(stream, "%*s", SB_WEIGHTS_COLUMNS, "");
    fprintf(stream, " %c %6" PRIx64 "  %s", instruction->is_jump_target ? '>' : ' ',
            instruction->address, instruction->text);
    if (instruction->jump >= 0)
        fputs((size_t)instruction->jump <= index ? "  (up)" : "  (down)", stream);
    print_short_name("  <", instruction->callee, ">", stream);
    fputc('\n', stream);
}

static bool holds_chosen(const struct sb_choice *choice, uint32_t location)
{
    for (uint32_t i = choice->frames.first[location]; i < choice->frames.first[location + 1]; i++)
        if (choice->is_chosen[choice->frames.ids.items[i]])
            return true;
    return false;
}

static int choose_instructions(struct assembly_listing *listing, const struct sb_choice *choice)
{
    const struct sb_assembly *assembly = listing->assembly;
    size_t count = assembly->instructions.count;

    if (!(listing->is_shown = calloc(count, sizeof(bool))))
        return sb_fail_no_memory();
    memset(listing->is_shown, count <= WHOLE_INSTRUCTIONS || listing->printer->rows == SIZE_MAX,
           count);
    for (size_t i = 0; i < assembly->sampled.count; i++) {
        size_t at = assembly->sampled.items[i].instruction;
        size_t first = at > CONTEXT_INSTRUCTIONS ? at - CONTEXT_INSTRUCTIONS : 0;

        if (assembly->instructions.items[at].total &&
            holds_chosen(choice, assembly->sampled.items[i].location))
            memset(&listing->is_shown[first], true,
                   SB_MIN(at + CONTEXT_INSTRUCTIONS + 1, count) - first);
    }
    return 0;
}

static bool is_same_line(const struct sb_listed_instruction *a,
                         const struct sb_listed_instruction *b)
{
    return a->line == b->line &&
           (!a->line || (!strcmp(a->file, b->file) && !strcmp(a->inlined, b->inlined)));
}

static void print_listing(struct assembly_listing *listing)
{
    static const struct sb_listed_instruction no_line;
    const struct sb_assembly *assembly = listing->assembly;
    const struct sb_listed_instruction *last = &no_line;
    FILE *stream = listing->printer->stream;
    size_t skipped = 0;

    fputc('\n', stream);
    sb_print_frame_line(
        &(struct sb_named_frame){ .name = assembly->function, .module = assembly->module }, 0,
        stream);
    sb_print_weights_heading("Source and instructions", stream);
    for (size_t i = 0; i <= assembly->instructions.count; i++) {
        if (i < assembly->instructions.count && !listing->is_shown[i]) {
            skipped++;
            last = &no_line;
            continue;
        }
        if (skipped)
            fprintf(stream, "%*s... %zu left out\n", SB_WEIGHTS_COLUMNS, "", skipped);
        skipped = 0;
        if (i == assembly->instructions.count)
            break;
        if (!is_same_line(last, &assembly->instructions.items[i]))
            print_source(listing, &assembly->instructions.items[i]);
        last = &assembly->instructions.items[i];
        print_instruction(listing, i);
    }
}

static void write_instruction(struct assembly_listing *listing,
                              const struct sb_listed_instruction *instruction)
{
    struct sb_json *json = listing->printer->json;
    bool is_new;
    const struct sb_source_file *source = source_of(listing, instruction, &is_new);

    sb_json_open_object(json, NULL);
    sb_json_integer(json, "address", (int64_t)instruction->address);
    sb_json_user_text(json, "instruction", instruction->text);
    sb_json_integer(json, "self", instruction->self);
    sb_json_integer(json, "total", instruction->total);
    if (instruction->jump >= 0)
        sb_json_integer(json, "jump",
                        (int64_t)listing->assembly->instructions.items[instruction->jump].address);
    if (*instruction->callee)
        sb_json_string(json, "callee", instruction->callee);
    if (*instruction->inlined)
        sb_json_string(json, "inlined", instruction->inlined);
    if (source) {
        sb_json_string(json, "file", instruction->file);
        sb_json_integer(json, "line", instruction->line);
        sb_json_string(json, "source", sb_source_state(source, listing->printer->profile).name);
        sb_json_string_or_null(json, "text", sb_source_line(source, instruction->line));
    }
    sb_json_close_object(json);
}

static void write_listing(struct assembly_listing *listing)
{
    const struct sb_assembly *assembly = listing->assembly;
    struct sb_json *json = listing->printer->json;

    sb_json_open_object(json, NULL);
    sb_json_string(json, "name", assembly->function);
    sb_json_string(json, "module", assembly->module);
    sb_json_open_array(json, "instructions");
    for (size_t i = 0; i < assembly->instructions.count; i++)
        write_instruction(listing, &assembly->instructions.items[i]);
    sb_json_close_array(json);
    sb_json_close_object(json);
}

static int print_function(const struct sb_printer *printer, struct sb_disassembler *disassembler,
                          const struct sb_choice *choice, uint32_t location)
{
    struct sb_assembly assembly;
    struct assembly_listing listing = { printer, .assembly = &assembly };
    int error =
        sb_disassemble(disassembler, location, &assembly) ?: choose_instructions(&listing, choice);

    if (!error)
        (printer->json ? write_listing : print_listing)(&listing);
    for (size_t i = 0; i < listing.sources.count; i++)
        sb_source_deinit(&listing.sources.items[i].source);
    free(listing.sources.items);
    free(listing.is_shown);
    sb_assembly_deinit(&assembly);
    return error;
}

/* Makes a row for each function of each binary that holds chosen code. Its note is a location. */
static int add_holders(const struct sb_profile *profile, const struct sb_choice *choice,
                       uint32_t leaf, struct sb_tally *holders)
{
    const struct sb_frames *frames = &choice->frames;

    for (uint32_t stack = leaf; stack; stack = profile->stacks.items[stack].caller) {
        uint32_t location = profile->stacks.items[stack].location;

        const struct sb_profile_mapping *mapping =
            &profile->mappings.items[profile->locations.items[location].mapping];
        struct sb_tally_row *row;

        if (!holds_chosen(choice, location))
            continue;
        row = sb_tally_row(holders, sb_outermost_frame(frames, location),
                           (uint64_t)mapping->path << 32 | mapping->build_id);
        if (!row)
            return sb_fail_no_memory();
        row->total += choice->weight_of_stack[leaf];
        row->note = location;
    }
    return 0;
}

int sb_assembly_print(const struct sb_printer *printer, const char *name,
                      const struct sb_symbolizer_options *options)
{
    struct sb_disassembler *disassembler = NULL;
    struct sb_tally holders = { 0 };
    struct sb_choice choice;
    size_t count, shown = 0;
    int error = sb_choice_init(&choice, printer, name)
                    ?: sb_disassembler_create(printer->profile, options, &disassembler);

    for (size_t i = 0; !error && i < choice.stacks.count; i++)
        error = add_holders(printer->profile, &choice, choice.stacks.items[i], &holders);
    if (!error && !holders.rows.count)
        error = sb_fail(ENOENT, "'%s' is not code", name);
    sb_tally_sort(&holders);
    count = SB_MIN(holders.rows.count, printer->rows);
    sb_printer_open_list(printer, "assembly");
    for (size_t i = 0; !error && i < count; i++) {
        error = print_function(printer, disassembler, &choice, holders.rows.items[i].note);
        shown += !error;
        /* One function without a binary does not cost the others. */
        if (error && error != -ENOMEM && (shown || i + 1 < count)) {
            sb_complain("%s", sb_last_error());
            error = 0;
        }
    }
    sb_printer_close_list(printer);
    if (!error) {
        sb_printer_note_rest(printer, holders.rows.count);
        sb_choice_note_rest(&choice, printer);
    }
    sb_disassembler_destroy(disassembler);
    sb_tally_deinit(&holders);
    sb_choice_deinit(&choice);
    return error;
}
