#include "symbols/reader/module_files.h"

#include "symbols/demangle.h"
#include "symbols/reader/dwarf_file.h"
#include "symbols/reader/memory.h"

#include <errno.h>

/* In the order that their symbols are preferred, but for the PLT, which only a binary has. */
enum { DEBUG_FILE, BINARY, EMBEDDED, FILE_COUNT };

struct sb_module_files {
    struct sb_search search;
    struct sb_elf_file *files[FILE_COUNT]; /* each may be NULL */
    struct sb_symbol_table *tables[FILE_COUNT];
    struct sb_dwarf_file *dwarf;
};

struct sb_module_files *sb_module_files_create(const struct sb_search_options *options,
                                               const struct sb_name_request *request,
                                               struct sb_elf_file *binary)
{
    struct sb_module_files *module = SB_NEW(struct sb_module_files);
    struct sb_search *search = &module->search;
    struct sb_elf_file **files = module->files;

    sb_search_init(search, options, request->path, request->pid);
    binary = files[BINARY] = binary ? binary : sb_find_binary(search, request->build_id);
    if (!sb_elf_file_has_dwarf(binary))
        files[DEBUG_FILE] =
            sb_find_debug_file(search, binary ? binary->build_id : request->build_id, binary);
    if (!files[DEBUG_FILE]) {
        int result = sb_elf_file_open_embedded(binary, &files[EMBEDDED]);

        if (result < 0 && result != -ENOENT)
            sb_search_warn(search, "its .gnu_debugdata section is corrupt");
    }
    const struct sb_elf_file *source = files[DEBUG_FILE] ? files[DEBUG_FILE] : binary;

    if (sb_elf_file_has_dwarf(source))
        module->dwarf = sb_dwarf_file_create(search, source);
    return module;
}

void sb_module_files_destroy(struct sb_module_files *module)
{
    sb_dwarf_file_destroy(module->dwarf);
    for (int i = 0; i < FILE_COUNT; i++) {
        sb_symbol_table_destroy(module->tables[i]);
        sb_elf_file_close(module->files[i]);
    }
    sb_search_deinit(&module->search);
    free(module);
}

static bool find_symbol(struct sb_module_files *module, struct sb_code_place place,
                        struct sb_symbol *out)
{
    for (int i = 0; i < FILE_COUNT; i++) {
        if (module->files[i] && !module->tables[i])
            sb_must(sb_symbol_table_create(module->files[i]->elf, &module->tables[i]));
        if (module->tables[i] && sb_symbol_table_find(module->tables[i], place, out))
            return true;
    }
    return false;
}

/* For the function that really holds an address, the symbol table knows the public alias (malloc,
 * where DWARF says __libc_malloc) and spells C++ in full. But DWARF names the source of a clone
 * such as parse.constprop.0, and of the inlined calls in functions that the linker folded. */
static void name_outermost(struct sb_module_files *module, struct sb_code_place place,
                           struct sb_source_frame *frame)
{
    const char *source_name = frame->symbol.name;
    struct sb_symbol symbol;

    if (!find_symbol(module, place, &symbol))
        return;
    frame->symbol.table = symbol.table;
    frame->symbol.index = symbol.index;
    if (source_name && (sb_is_mangled(source_name) || frame->outranks_symbol))
        return;
    if (!source_name || sb_is_mangled(symbol.name) || frame->symbol.is_ada ||
        symbol.name[strcspn(symbol.name, ".@")] != '.') {
        frame->symbol.name = symbol.name;
        frame->symbol.is_stub = symbol.is_stub;
    }
}

static size_t find_frames(struct sb_module_files *module, struct sb_code_place place,
                          struct sb_source_frame frames[SB_MAX_INLINE_DEPTH])
{
    size_t count = module->dwarf ? sb_dwarf_file_find(module->dwarf, place.address, frames) : 0;
    size_t named = 0;

    if (count == 0)
        frames[count++] = (struct sb_source_frame){ .file = "" };
    name_outermost(module, place, &frames[count - 1]);
    if (!frames[count - 1].symbol.name)
        return 0;
    for (size_t i = 0; i < count; i++) {
        frames[i].symbol.table = frames[count - 1].symbol.table;
        if (frames[i].symbol.name)
            frames[named++] = frames[i];
    }
    return named;
}

static size_t find_callee(struct sb_module_files *module, struct sb_code_place place,
                          struct sb_source_frame frames[SB_MAX_INLINE_DEPTH])
{
    struct sb_symbol caller;

    if (!module->dwarf || sb_dwarf_file_find_callee(module->dwarf, place.address, frames) == 0)
        return 0;
    if (find_symbol(module, place, &caller))
        frames[0].symbol.table = caller.table;
    return 1;
}

void sb_module_files_answer(struct sb_module_files *module, const struct sb_name_request *request,
                            struct sb_answer *answer)
{
    const struct sb_elf_file *binary = module->files[BINARY];
    struct sb_source_frame frames[SB_MAX_INLINE_DEPTH];

    if (request->file_offsets && !binary && module->files[DEBUG_FILE])
        sb_search_warn(&module->search, "a profile from another tool needs the binary as well as "
                                        "its debug file");
    for (uint32_t i = 0; i < request->place_count; i++) {
        struct sb_code_place place = request->places[i];
        size_t count = 0;

        if (request->file_offsets)
            place =
                (struct sb_code_place){ binary ? sb_elf_file_address_at(binary, place.address) : 0,
                                        0 };
        if (place.address)
            count = request->wants_callees ? find_callee(module, place, frames)
                                           : find_frames(module, place, frames);
        sb_answer_add_place(answer, frames, count);
        sb_say_alive();
    }
    sb_answer_send(answer, module->search.warning);
}
