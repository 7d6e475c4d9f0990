/* Turns walked frames into mappings, locations and stacks. */
#include "engine/builder_state.h"

#include "model/inspect.h"
#include "python/frame.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static int intern_jit_mapping(struct sb_profile *profile, const char *name, uint32_t *out)
{
    struct sb_profile_mapping mapping = { .limit = UINT64_MAX,
                                          .flags = SB_MAPPING_HAS_FUNCTIONS,
                                          .file_addresses = true };
    char path[NAME_MAX + sizeof SB_JIT_PATH_PREFIX ":]"] = SB_JIT_PATH_PREFIX "]";

    if (name && *name && strcmp(name, path) != 0)
        snprintf(path, sizeof path, SB_JIT_PATH_PREFIX ":%.*s]", NAME_MAX, name);
    return sb_profile_intern_string(profile, path, &mapping.path)
               ?: sb_profile_intern_mapping(profile, &mapping, out);
}

static int intern_native_mapping(struct sb_profile *profile, struct sb_module *module,
                                 uint32_t *out)
{
    const struct sb_module_identity *identity = sb_module_identity(module);
    struct sb_code_range code = sb_module_code_range(module);
    struct sb_profile_mapping mapping = { .start = code.start,
                                          .limit = code.limit,
                                          .file_offset = code.file_offset,
                                          .file_addresses = true,
                                          .module = module };
    char build_id[2 * SB_BUILD_ID_MAX_BYTES + 1] = "";

    for (size_t i = 0; i < identity->build_id_bytes; i++)
        snprintf(&build_id[2 * i], sizeof "00", "%02x", identity->build_id[i]);
    return sb_profile_intern_string(profile, identity->path, &mapping.path)
               ?: sb_profile_intern_string(profile, build_id, &mapping.build_id)
               ?: sb_profile_intern_mapping(profile, &mapping, out);
}

static int intern_mapping(struct sb_builder *builder, struct sb_module *module, uint32_t *out)
{
    uint32_t index = sb_module_index(module), *mapping;
    int error = 0;

    while (!error && builder->mapping_of_module.count <= index)
        error = SB_ARRAY_PUSH(&builder->mapping_of_module, 0);
    if (error)
        return error;
    mapping = &builder->mapping_of_module.items[index];
    if (!*mapping && sb_module_kind(module) == SB_MODULE_NON_NATIVE)
        error = intern_jit_mapping(builder->profile, sb_module_identity(module)->path, mapping);
    else if (!*mapping)
        error = intern_native_mapping(builder->profile, module, mapping);
    *out = *mapping;
    return error;
}

/* As in "Parser.feed (parser.py)" and "<lambda> (json/__init__.py:12)". Names such as `run` and
 * `<module>` are in many files, and a view tells functions apart by name. */
static int intern_python_function(struct sb_profile *profile, const char *name,
                                  struct sb_python_place place, uint32_t *out)
{
    static const char package[] = "__init__.py", script[] = "<module>";
    const size_t name_bytes = strlen(name), function_bytes = place.function_bytes;
    struct sb_function function = { .start_line = place.first_line };
    char shown[1024], line[16] = "";

    if (place.first_line + function_bytes == 0 || name_bytes < function_bytes + strlen(" ()"))
        return sb_profile_intern_string(profile, name, &function.name)
                   ?: sb_profile_intern_function(profile, &function, out);
    int error =
        sb_profile_intern_bytes(profile, name + function_bytes + strlen(" ("),
                                name_bytes - function_bytes - strlen(" ()"), &function.file);
    if (error)
        return error;

    const char *path = sb_profile_text(profile, function.file);
    const char *file = path[0] == '<' ? path : sb_path_file_name(path);
    if (file > path && !strcmp(file, package))
        for (file--; file > path && file[-1] != '/';)
            file--;
    if (function_bytes > 0 && name[function_bytes - 1] == '>' &&
        strncmp(name, script, sizeof script - 1) != 0)
        snprintf(line, sizeof line, ":%u", place.first_line);
    snprintf(shown, sizeof shown, "%.*s (%.400s%s)", (int)function_bytes, name, file, line);
    return sb_profile_intern_string(profile, shown, &function.name)
               ?: sb_profile_intern_function(profile, &function, out);
}

static int intern_python_location(struct sb_builder *builder, const struct sb_frame *frame,
                                  uint32_t *out)
{
    struct sb_profile *profile = builder->profile;
    const struct sb_python_place place = sb_python_unpack(frame->address);
    struct sb_profile_mapping mapping = { .limit = UINT64_MAX,
                                          .flags = SB_MAPPING_HAS_FUNCTIONS | SB_MAPPING_HAS_FILES |
                                                   SB_MAPPING_HAS_LINES,
                                          .file_addresses = true };
    struct sb_line line = { .line = place.line };
    uint32_t mapping_id;

    return sb_profile_intern_string(profile, SB_PYTHON_PATH, &mapping.path)
               ?: sb_profile_intern_mapping(profile, &mapping, &mapping_id)
               ?: intern_python_function(profile, frame->name, place, &line.function)
               ?: sb_profile_intern_location(profile, mapping_id, place.line, &line, 1, out);
}

static int intern_location(struct sb_builder *builder, const struct sb_frame *frame, uint32_t *out)
{
    struct sb_profile *profile = builder->profile;
    struct sb_known_frame added = { frame->module, frame->address, 0 };
    uint32_t hash = sb_hash_pair((uintptr_t)frame->module, frame->address), mapping, id;
    int error;

    if (sb_frame_is_python(frame))
        return intern_python_location(builder, frame, out);
    if (frame->name) {
        error = frame->module ? intern_mapping(builder, frame->module, &mapping)
                              : intern_jit_mapping(profile, NULL, &mapping);
        return error
                   ?: sb_profile_intern_named_location(profile, mapping, frame->address,
                                                       frame->name, out);
    }
    /* What lies outside every module may be no address at all, but a secret from the stack. */
    if (!frame->module)
        return sb_profile_intern_location(profile, 0, 0, NULL, 0, out);

    SB_HASH_INDEX_FOR_EACH (candidate, &builder->frame_index, hash) {
        const struct sb_known_frame *known = &builder->frames.items[candidate];

        if (known->address == frame->address && known->module == frame->module) {
            *out = known->id;
            return 0;
        }
    }
    error = intern_mapping(builder, frame->module, &mapping)
        ?: sb_profile_intern_location(profile, mapping, frame->address, NULL, 0, &added.id)
        ?: SB_HASH_INDEX_APPEND(&builder->frame_index, hash, &builder->frames, added, &id);
    *out = added.id;
    return error;
}

int sb_builder_intern_root(struct sb_profile *profile, const char *name, const char *cause,
                           uint32_t *out)
{
    uint32_t location;

    return sb_profile_intern_named_location(profile, 0, 0, name, &location)
               ?: sb_profile_intern_stack(profile, 0, location, out)
               ?: sb_profile_intern_named_location(profile, 0, 0, cause, &location)
               ?: sb_profile_intern_stack(profile, *out, location, out);
}

/* How many outermost frames the walk shares with the previous one. */
static size_t shared_depth(const struct sb_builder *builder, const struct sb_walk *walk)
{
    size_t depth = 0;

    for (; depth < walk->frame_count && depth < builder->previous.count; depth++) {
        const struct sb_frame *frame = &walk->frames[walk->frame_count - 1 - depth];
        const struct sb_known_frame *known = &builder->previous.items[depth];

        if (frame->address != known->address || frame->module != known->module || frame->name ||
            !frame->module)
            break;
    }
    return depth;
}

int sb_builder_intern_stack(struct sb_builder *builder, const struct sb_walk *walk, uint32_t *out)
{
    bool complete = walk->end == SB_WALK_COMPLETE;
    size_t depth = complete ? shared_depth(builder, walk) : 0;
    uint32_t stack = depth ? builder->previous.items[depth - 1].id : 0;
    int error;

    builder->previous.count = depth;
    error = complete ? SB_ARRAY_RESERVE(&builder->previous, walk->frame_count - depth)
                     : sb_builder_intern_root(builder->profile, SB_NAME_TRUNCATED,
                                              sb_walk_end_cause(walk->end).frame_name, &stack);
    for (size_t i = walk->frame_count - depth; !error && i-- > 0;) {
        const struct sb_frame *frame = &walk->frames[i];
        uint32_t location;

        error = intern_location(builder, frame, &location)
                    ?: sb_profile_intern_stack(builder->profile, stack, location, &stack);
        /* A named frame is never shared: its address may be reused under another name. */
        if (!error && complete)
            builder->previous.items[builder->previous.count++] =
                (struct sb_known_frame){ frame->name ? NULL : frame->module, frame->address,
                                         stack };
    }
    if (!error)
        *out = stack;
    return error;
}
