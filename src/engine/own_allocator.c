#include "engine/own_allocator.h"

#include "model/heap.h"
#include "model/inspect.h"

#include <gelf.h>
#include <stdio.h>
#include <string.h>

/* Their messages open with their names, which stripping keeps. Each is written in pieces here, or
 * any program that has this file in it would match. */
static const struct {
    const char *before, *after, *name;
} marks[] = { { "<je", ">: ", "jemalloc" },
              { "mi", ": ", "mimalloc" },
              { "tc", ": ", "tcmalloc" } };

static const char *find_mark(const Elf_Data *data)
{
    const size_t word_bytes = strlen("malloc"), margin_bytes = strlen("<je");
    const char *start = data->d_buf, *end = start + data->d_size;

    for (const char *word = start;
         (word = memmem(word, (size_t)(end - word), "malloc", word_bytes)); word += word_bytes) {
        if ((size_t)(word - start) < margin_bytes ||
            (size_t)(end - word) < word_bytes + margin_bytes)
            continue;
        for (size_t i = 0; i < SB_COUNT_OF(marks); i++) {
            size_t before_bytes = strlen(marks[i].before);

            if (memcmp(word - before_bytes, marks[i].before, before_bytes) == 0 &&
                memcmp(word + word_bytes, marks[i].after, strlen(marks[i].after)) == 0)
                return marks[i].name;
        }
    }
    return NULL;
}

static bool defines_malloc(Elf *elf, const GElf_Shdr *header, Elf_Data *symbols)
{
    GElf_Sym symbol;

    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++) {
        const char *name =
            symbol.st_shndx != SHN_UNDEF ? elf_strptr(elf, header->sh_link, symbol.st_name) : NULL;

        if (name && strcmp(name, "malloc") == 0)
            return true;
    }
    return false;
}

static const char *find_allocator(Elf *elf)
{
    const char *found = NULL;
    bool has_malloc = false;
    GElf_Shdr header;
    size_t names;

    if (elf_getshdrstrndx(elf, &names) != 0)
        return NULL;
    for (Elf_Scn *section = NULL; !found && (section = elf_nextscn(elf, section));) {
        const char *name =
            gelf_getshdr(section, &header) ? elf_strptr(elf, names, header.sh_name) : NULL;
        bool is_text = name && strcmp(name, ".rodata") == 0;
        Elf_Data *data =
            is_text || (name && header.sh_type == SHT_DYNSYM) ? elf_getdata(section, NULL) : NULL;

        if (data && data->d_buf && is_text)
            found = find_mark(data);
        else if (data && data->d_buf)
            has_malloc |= defines_malloc(elf, &header, data);
    }
    return found ?: has_malloc ? "a malloc" : NULL;
}

int sb_note_own_allocator(struct sb_module *executable, struct sb_profile *profile)
{
    struct sb_module_elf contents;
    char note[512];

    if (sb_module_elf_init(executable, &contents) != 0)
        return 0;
    const char *allocator = find_allocator(contents.elf);

    sb_module_elf_deinit(&contents);
    if (!allocator)
        return 0;
    snprintf(note, sizeof note,
             SB_HEAP_NOTE_PREFIX "%s has %s built in, whose blocks show only as its mappings; link "
                                 "the allocator as a shared library, or report its blocks with "
                                 "stackbeat_heap_allocated()",
             sb_path_file_name(sb_module_identity(executable)->path), allocator);
    return sb_profile_add_comment(profile, note);
}
