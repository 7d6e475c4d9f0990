#include "capture/python/interpreter.h"

#include <string.h>

enum { MAX_DYNAMIC_ENTRIES = 4096, MAX_CHAIN_LENGTH = 1024 };

/* The dynamic symbols of a loaded module, which stripping keeps. */
struct exports {
    struct sb_python_memory *memory;
    uint64_t load_bias, hash_table, symbols, names;
};

static bool read_bytes(struct sb_python_memory *memory, uint64_t address, size_t size_bytes,
                       void *out)
{
    const unsigned char *view = sb_python_view(memory, address, size_bytes);

    if (view)
        memcpy(out, view, size_bytes);
    return view;
}

static void find_tables(struct exports *exports, uint64_t dynamic)
{
    Elf64_Dyn entry;

    for (size_t i = 0;
         i < MAX_DYNAMIC_ENTRIES &&
         read_bytes(exports->memory, dynamic + i * sizeof entry, sizeof entry, &entry) &&
         entry.d_tag != DT_NULL;
         i++) {
        /* glibc relocates these in place, and musl does not. */
        uint64_t address =
            entry.d_un.d_ptr + (entry.d_un.d_ptr < exports->load_bias ? exports->load_bias : 0);

        if (entry.d_tag == DT_GNU_HASH)
            exports->hash_table = address;
        else if (entry.d_tag == DT_SYMTAB)
            exports->symbols = address;
        else if (entry.d_tag == DT_STRTAB)
            exports->names = address;
    }
}

/* Returns the runtime address, or 0. */
static uint64_t look_up(const struct exports *exports, const char *name, uint32_t *out_bytes)
{
    struct sb_python_memory *memory = exports->memory;
    struct {
        uint32_t bucket_count, first_symbol, bloom_words, bloom_shift;
    } table;
    uint32_t hash = 5381, index, link = 0;
    Elf64_Sym symbol;

    for (const char *next = name; *next; next++)
        hash = hash * 33 + (unsigned char)*next;
    if (!read_bytes(memory, exports->hash_table, sizeof table, &table) || !table.bucket_count)
        return 0;
    uint64_t buckets = exports->hash_table + sizeof table + table.bloom_words * sizeof(uint64_t);
    uint64_t chain = buckets + table.bucket_count * sizeof index;

    if (!read_bytes(memory, buckets + hash % table.bucket_count * sizeof index, sizeof index,
                    &index) ||
        index == 0 || index < table.first_symbol)
        return 0;
    for (int i = 0; i < MAX_CHAIN_LENGTH && !(link & 1); i++, index++) {
        if (!read_bytes(memory, chain + (index - table.first_symbol) * sizeof link, sizeof link,
                        &link))
            break;
        if ((link | 1) == (hash | 1) &&
            read_bytes(memory, exports->symbols + index * sizeof symbol, sizeof symbol, &symbol) &&
            symbol.st_shndx != SHN_UNDEF &&
            sb_python_has_text(memory, exports->names + symbol.st_name, name)) {
            if (out_bytes)
                *out_bytes = (uint32_t)symbol.st_size;
            return exports->load_bias + symbol.st_value;
        }
    }
    return 0;
}

/* Before 3.11 no variable says it, so go by a function that each version added. */
static uint32_t read_version(const struct exports *exports)
{
    uint64_t variable = look_up(exports, "Py_Version", NULL);

    if (variable)
        return (uint32_t)sb_python_load(exports->memory, variable);
    if (look_up(exports, "PyCode_GetCode", NULL))
        return 0x030b0000;
    return look_up(exports, "PyIter_Send", NULL)       ? 0x030a00f0
           : look_up(exports, "PyFrame_GetCode", NULL) ? 0x030900f0
                                                       : 0;
}

bool sb_python_interpreter_read(struct sb_python_memory *memory, uint64_t load_bias,
                                uint64_t dynamic, struct sb_python_interpreter *out)
{
    struct exports exports = { memory, load_bias, 0, 0, 0 };
    struct sb_python_head *head = &out->head;

    find_tables(&exports, dynamic);
    if (!look_up(&exports, "PyEval_EvalFrameEx", NULL))
        return false;
    *out = (struct sb_python_interpreter){ .head.version = read_version(&exports),
                                           .dynamic = dynamic };
    out->minor = head->version >> 24 == 3 ? head->version >> 16 & 0xff : 0;
    head->evaluator = look_up(&exports, "_PyEval_EvalFrameDefault", &head->evaluator_bytes);
    head->runtime = look_up(&exports, "_PyRuntime", &head->runtime_bytes);
    if (!head->evaluator || !head->runtime || !sb_python_layout_find(memory, out))
        head->flags = SB_PYTHON_UNKNOWN_VERSION;
    return true;
}

bool sb_python_adopt(const struct dl_phdr_info *module, bool is_program)
{
    /* A handler may still be reading the previous one. */
    static struct sb_python_interpreter found[2];
    static bool next;
    const struct sb_python_interpreter *own = sb_python_own;
    struct sb_python_memory memory;
    uint64_t dynamic = 0;

    if (!is_program && !(module->dlpi_name && strstr(module->dlpi_name, SB_PYTHON_LIBRARY_NAME)))
        return false;
    for (size_t i = 0; i < module->dlpi_phnum; i++)
        if (module->dlpi_phdr[i].p_type == PT_DYNAMIC)
            dynamic = module->dlpi_addr + module->dlpi_phdr[i].p_vaddr;
    if (own && own->dynamic == dynamic)
        return true;
    sb_python_memory_init(&memory, SB_PYTHON_TRUSTED, -1, NULL);
    if (!sb_python_interpreter_read(&memory, module->dlpi_addr, dynamic, &found[next]))
        return false;
    sb_python_own = &found[next];
    next = !next;
    return true;
}
