#include "report/assembly/assembly.h"

#include "base/companion.h"
#include "base/error.h"
#include "modules/module.h"
#include "report/assembly/annotate.h"
#include "report/assembly/binary.h"
#include "report/assembly/decoder.h"
#include "symbols/client/symbolizer.h"
#include "symbols/demangle.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

struct sb_disassembler {
    const struct sb_profile *profile;
    struct sb_symbolizer_options options;
    struct sb_frames frames;
    int64_t *by_stack;
    struct sb_module_cache *modules;

    /* These start with the first function whose binary is found. */
    const struct sb_decoder_module *decoding;
    struct sb_symbolizer *symbolizer;

    /* The last binary that was read. */
    uint32_t mapping;
    struct sb_binary binary;
    struct sb_module *module; /* NULL for another CPU's */
};

struct code_part {
    uint64_t start, limit;
};

/* The work on one function. */
struct function_reader {
    struct sb_disassembler *disassembler;
    struct sb_assembly *assembly;
    SB_ARRAY(struct code_part) parts;
    SB_ARRAY(struct sb_branch) branches;
};

int sb_disassembler_create(const struct sb_profile *profile,
                           const struct sb_symbolizer_options *options,
                           struct sb_disassembler **out)
{
    struct sb_disassembler *disassembler = calloc(1, sizeof *disassembler);
    int error;

    if (!disassembler)
        return sb_fail_no_memory();
    disassembler->profile = profile;
    if (options)
        disassembler->options = *options;
    disassembler->by_stack = sb_sum_by_stack(profile, profile->weight_type);
    error = (disassembler->by_stack ? 0 : sb_fail_no_memory())
                ?: sb_frames_init(&disassembler->frames, profile, SB_SAME_NAME_AND_MODULE)
                ?: sb_module_cache_create(&disassembler->modules);
    if (error)
        sb_disassembler_destroy(disassembler);
    else
        *out = disassembler;
    return error;
}

void sb_disassembler_destroy(struct sb_disassembler *disassembler)
{
    if (!disassembler)
        return;
    sb_symbolizer_destroy(disassembler->symbolizer);
    sb_module_cache_destroy(disassembler->modules);
    sb_binary_close(&disassembler->binary);
    sb_frames_deinit(&disassembler->frames);
    free(disassembler->by_stack);
    free(disassembler);
}

static int open_binary(struct sb_disassembler *disassembler, uint32_t mapping)
{
    struct sb_binary *binary = &disassembler->binary;
    int error;

    if (binary->elf && disassembler->mapping == mapping)
        return 0;
    sb_binary_close(binary);
    disassembler->mapping = mapping;
    error = sb_binary_open(binary, disassembler->profile, mapping,
                           disassembler->options.debug_dirs.items,
                           disassembler->options.debug_dirs.count);
    if (!error && sb_module_cache_open(disassembler->modules, binary->path, &disassembler->module))
        disassembler->module = NULL;
    return error;
}

static int start_tools(struct sb_disassembler *disassembler)
{
    char path[PATH_MAX];
    void *library;
    int error = disassembler->symbolizer
                    ? 0
                    : sb_symbolizer_create(&disassembler->options, &disassembler->symbolizer);

    if (error || disassembler->decoding || (error = sb_companion_path(SB_DECODER_FILE, path)))
        return error;
    library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    disassembler->decoding = library ? dlsym(library, SB_DECODER_SYMBOL) : NULL;
    return disassembler->decoding ? 0 : sb_fail(ELIBACC, "cannot load %s: %s", path, dlerror());
}

static uint64_t address_of(const struct sb_disassembler *disassembler, uint32_t id)
{
    const struct sb_location *location = &disassembler->profile->locations.items[id];

    return sb_binary_file_address(&disassembler->binary,
                                  &disassembler->profile->mappings.items[location->mapping],
                                  location->address);
}

/* Other tools give each process a mapping of its own for the same file. */
static bool is_same_file(const struct sb_profile *profile, uint32_t a, uint32_t b)
{
    const struct sb_profile_mapping *mappings = profile->mappings.items;

    return mappings[a].path == mappings[b].path && mappings[a].build_id == mappings[b].build_id;
}

/* A function may be in several parts: hot and cold, or clones that share its name. */
static int add_location(struct function_reader *reader, uint32_t location)
{
    const struct sb_disassembler *disassembler = reader->disassembler;
    const struct sb_sampled_instruction sampled = { .location = location };
    uint64_t address = address_of(disassembler, location);
    struct code_part part;

    for (size_t i = 0; i < reader->parts.count; i++)
        if (address >= reader->parts.items[i].start && address < reader->parts.items[i].limit)
            return SB_ARRAY_PUSH(&reader->assembly->sampled, sampled);
    if (!(disassembler->module &&
          sb_module_function_bounds(disassembler->module, address, &part.start, &part.limit)) &&
        !sb_binary_symbol_bounds(&disassembler->binary, address, &part.start, &part.limit))
        return 0;
    return SB_ARRAY_PUSH(&reader->parts, part)
               ?: SB_ARRAY_PUSH(&reader->assembly->sampled, sampled);
}

static int lowest_first(const void *first, const void *second)
{
    const struct code_part *a = first, *b = second;

    return (a->start > b->start) - (a->start < b->start);
}

static int find_parts(struct function_reader *reader, uint32_t frame)
{
    const struct sb_disassembler *disassembler = reader->disassembler;
    const struct sb_profile *profile = disassembler->profile;
    int error = 0;

    for (uint32_t id = 1; !error && id < profile->locations.count; id++)
        if (sb_outermost_frame(&disassembler->frames, id) == frame &&
            is_same_file(profile, profile->locations.items[id].mapping, disassembler->mapping))
            error = add_location(reader, id);
    if (!reader->parts.count)
        return error
                   ?: sb_fail(ENOENT,
                              "no symbol or unwind entry in %s says where it starts and ends",
                              disassembler->binary.path);
    qsort(reader->parts.items, reader->parts.count, sizeof *reader->parts.items, lowest_first);
    return error;
}

static int keep_text(struct sb_assembly *assembly, const char *text, const char **out)
{
    uint32_t id = 0;
    int error = sb_profile_intern_string(assembly->scratch, text, &id);

    *out = sb_profile_text(assembly->scratch, id);
    return error;
}

static int add_instruction(struct function_reader *reader, uint64_t address,
                           const struct sb_decoded *decoded)
{
    struct sb_assembly *assembly = reader->assembly;
    struct sb_listed_instruction instruction = { address, .file = "", .inlined = "", .jump = -1 };
    struct sb_branch branch = { decoded->target, decoded->is_call };
    const char *symbol = decoded->slot ? sb_binary_slot_contents(&reader->disassembler->binary,
                                                                 decoded->slot, &branch.target)
                                       : NULL;
    char callee[SB_NAME_BYTES];

    sb_demangle(symbol ?: "", SB_DEMANGLE_SMALL_STACK, callee);
    return keep_text(assembly, decoded->text, &instruction.text)
               ?: keep_text(assembly, callee, &instruction.callee)
               ?: SB_ARRAY_PUSH(&reader->branches, branch)
               ?: SB_ARRAY_PUSH(&assembly->instructions, instruction);
}

static int decode_parts(struct function_reader *reader)
{
    const struct sb_disassembler *disassembler = reader->disassembler;
    const struct sb_decoder_module *decoding = disassembler->decoding;
    struct sb_decoder *decoder = decoding->create(disassembler->binary.machine);
    uint64_t address = 0;
    int error = 0;

    if (!decoder)
        return sb_fail_no_memory();
    for (size_t i = 0; !error && i < reader->parts.count; i++) {
        struct code_part part = reader->parts.items[i];
        const uint8_t *code = sb_binary_code(&disassembler->binary, part.start, part.limit);
        struct sb_decoded decoded;

        if (!code)
            error = sb_fail(ENOEXEC, "%s has no code at its addresses", disassembler->binary.path);
        for (address = SB_MAX(address, part.start); code && !error && address < part.limit;
             address += decoded.size) {
            decoding->decode(decoder, code + (address - part.start), part.limit - address, address,
                             &decoded);
            error = add_instruction(reader, address, &decoded);
        }
    }
    decoding->destroy(decoder);
    return error;
}

static int annotate(const struct function_reader *reader)
{
    const struct sb_disassembler *disassembler = reader->disassembler;
    const struct sb_profile *profile = disassembler->profile;
    struct sb_assembly *assembly = reader->assembly;
    struct sb_profile_mapping mapping = { .limit = UINT64_MAX,
                                          .file_addresses = true,
                                          .module = disassembler->module };
    uint32_t build_id = profile->mappings.items[disassembler->mapping].build_id, id;

    for (size_t i = 0; i < assembly->sampled.count; i++) {
        struct sb_sampled_instruction *sampled = &assembly->sampled.items[i];

        sampled->instruction =
            (uint32_t)sb_assembly_find(assembly, address_of(disassembler, sampled->location));
    }
    return sb_profile_intern_string(assembly->scratch, disassembler->binary.path, &mapping.path)
               ?: sb_profile_intern_string(assembly->scratch, sb_profile_text(profile, build_id),
                                           &mapping.build_id)
               ?: sb_profile_intern_mapping(assembly->scratch, &mapping, &id)
               ?: sb_assembly_add_source(assembly, reader->branches.items, id,
                                         disassembler->symbolizer)
               ?: sb_assembly_add_samples(assembly, reader->branches.items, profile,
                                          &disassembler->frames, disassembler->by_stack);
}

int sb_disassemble(struct sb_disassembler *disassembler, uint32_t location, struct sb_assembly *out)
{
    struct function_reader reader = { disassembler, .assembly = out };
    uint32_t id = sb_outermost_frame(&disassembler->frames, location);
    const struct sb_named_frame *frame = &disassembler->frames.frames.items[id];
    int error;

    *out = (struct sb_assembly){ .function = frame->name, .module = frame->module };
    error = open_binary(disassembler, disassembler->profile->locations.items[location].mapping)
                ?: start_tools(disassembler)
                ?: sb_profile_create(&out->scratch)
                ?: find_parts(&reader, id) ?: decode_parts(&reader) ?: annotate(&reader);
    free(reader.parts.items);
    free(reader.branches.items);
    if (error && error != -ENOMEM)
        return sb_fail(-error, "cannot show the instructions of %.80s: %s", frame->name,
                       sb_last_error());
    return error;
}

void sb_assembly_deinit(struct sb_assembly *assembly)
{
    free(assembly->instructions.items);
    free(assembly->sampled.items);
    sb_profile_destroy(assembly->scratch);
}
