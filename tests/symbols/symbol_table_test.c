#include "base/array.h"
#include "symbols/symbol_table.h"

#include "../capture/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SYMBOLS = 200, NAME_BYTES = 16, CODE_START = 0x1000, CODE_BYTES = 0x10000 };

/* An ELF file with one section of code and a symbol table. */
static struct image {
    Elf64_Ehdr header;
    Elf64_Shdr sections[4];
    Elf64_Sym symbols[MAX_SYMBOLS];
    char names[MAX_SYMBOLS][NAME_BYTES];
} image;
static size_t symbol_count;
static Elf *elf;
static struct sb_symbol_table *table;

static void add(const char *name, int binding, uint64_t start, uint64_t size)
{
    size_t index = ++symbol_count;

    snprintf(image.names[index], NAME_BYTES, "%s", name);
    image.symbols[index] =
        (Elf64_Sym){ index * NAME_BYTES, ELF64_ST_INFO(binding, STT_FUNC), 0, 1, start, size };
}

static void load(void)
{
    image.header =
        (Elf64_Ehdr){ .e_ident = { 0x7f, 'E', 'L', 'F', ELFCLASS64, ELFDATA2LSB, EV_CURRENT },
                      .e_shoff = offsetof(struct image, sections),
                      .e_shnum = SB_COUNT_OF(image.sections) };
    image.sections[1] = (Elf64_Shdr){ .sh_type = SHT_NOBITS,
                                      .sh_flags = SHF_EXECINSTR,
                                      .sh_addr = CODE_START,
                                      .sh_size = CODE_BYTES };
    image.sections[2] = (Elf64_Shdr){ .sh_type = SHT_SYMTAB,
                                      .sh_offset = offsetof(struct image, symbols),
                                      .sh_size = sizeof image.symbols,
                                      .sh_link = 3 };
    image.sections[3] = (Elf64_Shdr){ .sh_type = SHT_STRTAB,
                                      .sh_offset = offsetof(struct image, names),
                                      .sh_size = sizeof image.names };
    elf_version(EV_CURRENT);
    elf = elf_memory((char *)&image, sizeof image);
    assert_int_equal(sb_symbol_table_create(elf, &table), 0);
}

static int unload(void **state)
{
    (void)state;
    sb_symbol_table_destroy(table);
    elf_end(elf);
    table = NULL;
    elf = NULL;
    memset(&image, 0, sizeof image);
    symbol_count = 0;
    return 0;
}

static const char *find(uint64_t address, uint64_t function_start)
{
    struct sb_symbol symbol;
    bool found =
        sb_symbol_table_find(table, (struct sb_code_place){ address, function_start }, &symbol);

    return found ? symbol.name : "";
}

static void prefers_the_alias_that_programmers_write(void **state)
{
    (void)state;
    add("__libc_free", STB_GLOBAL, 0x1000, 16);
    add("cfree@OLD", STB_GLOBAL, 0x1000, 16);
    add("free@@VERSION", STB_GLOBAL, 0x1000, 16);
    add("__read", STB_GLOBAL, 0x2000, 16);
    add("read", STB_WEAK, 0x2000, 16);
    add("index", STB_WEAK, 0x3000, 16);
    add("strchr", STB_GLOBAL, 0x3000, 16);
    add("__GI_strstr", STB_LOCAL, 0x4000, 16);
    add("__strstr_sse2", STB_LOCAL, 0x4000, 16);
    load();
    assert_string_equal(find(0x4000, 0), "__strstr_sse2");
    assert_string_equal(find(0x1008, 0), "free@@VERSION");
    assert_string_equal(find(0x2000, 0), "read");
    assert_string_equal(find(0x300f, 0), "strchr");
    assert_string_equal(find(0x3010, 0), "");
}

static void a_sizeless_export_reaches_only_through_its_fde(void **state)
{
    (void)state;
    add("sizeless", STB_GLOBAL, 0x1000, 0);
    load();
    assert_string_equal(find(0x1020, 0x1000), "sizeless");
    assert_string_equal(find(0x1120, 0x1100), "");
    assert_string_equal(find(0x1120, 0), "");
}

static void a_full_table_bounds_assembly_by_the_next_symbol(void **state)
{
    (void)state;
    add("sizeless", STB_GLOBAL, 0x1000, 0);
    add("helper", STB_LOCAL, 0x2000, 16);
    add("last", STB_GLOBAL, 0x3000, 0);
    load();
    assert_string_equal(find(0x1fff, 0), "sizeless");
    assert_string_equal(find(0x1120, 0x1100), "");
    assert_string_equal(find(0x2010, 0), "");
    assert_string_equal(find(CODE_START + CODE_BYTES, 0), "");
}

static void agrees_with_a_linear_search(void **state)
{
    srand(1);
    for (int round = 0; round < 100; round++) {
        int count = 1 + rand() % (MAX_SYMBOLS - 1), longest = 1 << rand() % 17;
        char name[NAME_BYTES];

        for (int i = 0; i < count; i++) {
            snprintf(name, sizeof name, "f%03d", i);
            add(name, STB_GLOBAL, CODE_START + rand() % CODE_BYTES, 1 + rand() % longest);
        }
        load();
        for (uint64_t address = rand() % 97; address < 3 * CODE_BYTES; address += 97) {
            size_t best = 0;

            for (size_t i = 1; i <= symbol_count; i++)
                if (address - image.symbols[i].st_value < image.symbols[i].st_size &&
                    image.symbols[i].st_value > image.symbols[best].st_value)
                    best = i;
            assert_string_equal(find(address, 0), image.names[best]);
        }
        unload(state);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(prefers_the_alias_that_programmers_write, unload),
        cmocka_unit_test_teardown(a_sizeless_export_reaches_only_through_its_fde, unload),
        cmocka_unit_test_teardown(a_full_table_bounds_assembly_by_the_next_symbol, unload),
        cmocka_unit_test_teardown(agrees_with_a_linear_search, unload),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
