#include "base/clock.h"
#include "modules/jit_file.h"

#include "../capture/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static struct sb_jit_file file;
static int descriptor;

static int create_file(void **state)
{
    (void)state;
    file = (struct sb_jit_file){ 0 };
    descriptor = memfd_create("jit", 0);
    return descriptor < 0;
}

static int destroy_file(void **state)
{
    (void)state;
    sb_jit_table_deinit(&file.table);
    return close(descriptor);
}

static void append(const void *bytes, size_t size)
{
    assert_int_equal(write(descriptor, bytes, size), size);
    assert_int_equal(sb_jit_file_read(&file, descriptor), 0);
}

static const char *name_at(uint64_t address, uint64_t time_ns)
{
    return sb_jit_table_find(&file.table, address, time_ns).name ?: "";
}

static void add(uint64_t start, uint64_t size, uint64_t earliest_ns, uint64_t latest_ns,
                const char *name)
{
    const struct sb_jit_code code = { start, size, earliest_ns, latest_ns, NULL };

    assert_int_equal(sb_jit_table_add(&file.table, code, name, strlen(name)), 0);
}

static void a_map_may_be_untidy_and_come_in_any_pieces(void **state)
{
    (void)state;
    static const char map[] = "\xef\xbb\xbf"
                              "1000 10 caf\xc3\xa9 au lait\r\n\r\n"
                              "0x2000\t0X10  java\n  3000 0 empty\n4000 10 cut";

    for (size_t i = 0; map[i]; i++)
        append(&map[i], 1);
    assert_string_equal(name_at(0x100f, UINT64_MAX), "caf\xc3\xa9 au lait");
    assert_string_equal(name_at(0x2000, UINT64_MAX), "java");
    assert_string_equal(name_at(0x3000, UINT64_MAX), "");
    assert_string_equal(name_at(0x4000, UINT64_MAX), "");
    assert_true(file.has_partial_end && !file.has_bad_records);
}

static void an_endless_line_does_not_hide_the_next(void **state)
{
    (void)state;
    static char map[200000] = "1000 10 ";
    static const char end[] = "\n2000 10 next\n";

    memset(map + 8, 'x', sizeof map - 8);
    memcpy(map + sizeof map - strlen(end), end, sizeof end - 1);
    append(map, sizeof map);
    assert_int_equal(name_at(0x1000, UINT64_MAX)[0], 'x');
    assert_string_equal(name_at(0x2000, UINT64_MAX), "next");
    assert_false(file.has_partial_end || file.has_bad_records);
}

static void a_dump_follows_moves_and_skips_large_code(void **state)
{
    (void)state;
    const uint32_t header[10] = { 0x4a695444, 1, sizeof header };
    static uint64_t load[20000] = { sizeof load << 32, 10, 0, 0x1000, 0x1000, 16, 0, 'f' };
    const uint64_t move[8] = { sizeof move << 32 | 1, 20, 0, 0x2000, 0x1000, 0x2000, 16 };

    file.format = SB_JIT_DUMP;
    append(header, sizeof header);
    append(load, sizeof load);
    append(header, sizeof header); /* as after Python's fork */
    append(move, sizeof move);
    assert_string_equal(name_at(0x1000, 15), "f");
    assert_string_equal(name_at(0x2000, 25), "f");
    assert_false(file.has_partial_end || file.has_bad_records);
}

static void an_uncertain_time_gives_neither_name(void **state)
{
    (void)state;
    add(0x1000, 16, 0, 10, "old");
    add(0x1000, 16, 50, 60, "new");
    assert_string_equal(name_at(0x1000, 49), "old");
    assert_string_equal(name_at(0x1000, 55), SB_JIT_AMBIGUOUS_NAME);
    assert_string_equal(name_at(0x1000, 60), "new");
}

static void agrees_with_a_linear_search(void **state)
{
    (void)state;
    enum { COUNT = 1500, SPACE = 1 << 18 };
    static struct sb_jit_code code[COUNT];
    char name[16];

    srand(2);
    for (int i = 0; i < COUNT; i++) {
        code[i] = (struct sb_jit_code){ .start = rand() % SPACE,
                                        .size_bytes = 1 + rand() % (1 << rand() % 15) };
        snprintf(name, sizeof name, "%d", i);
        add(code[i].start, code[i].size_bytes, i, i, name);
    }
    for (int round = 0; round < 5000; round++) {
        uint64_t address = rand() % SPACE, time_ns = rand() % COUNT;
        struct sb_jit_match match = sb_jit_table_find(&file.table, address, time_ns);
        int expected = -1;

        for (int i = 0; i < COUNT; i++)
            if (address - code[i].start < code[i].size_bytes && (expected < 0 || i <= (int)time_ns))
                expected = i;
        assert_int_equal(match.name ? atoi(match.name) : -1, expected);
        assert_in_range(time_ns, match.from_ns, match.until_ns - 1);
        assert_string_equal(name_at(address, match.from_ns), match.name ?: "");
        assert_string_equal(name_at(address, match.until_ns - 1), match.name ?: "");
    }
}

static void reuse_does_not_grow_the_table_for_ever(void **state)
{
    (void)state;
    for (uint64_t time_ns = 0; time_ns < 20000; time_ns++) {
        add(time_ns % 100 * 16, 16, time_ns, time_ns, time_ns < 19900 ? "old" : "new");
        sb_jit_table_prune(&file.table, time_ns);
    }
    assert_in_range(file.table.code.count, 100, 1024);
    assert_string_equal(name_at(0, 20000), "new");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, create_file, destroy_file)

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_map_may_be_untidy_and_come_in_any_pieces),
        TEST(an_endless_line_does_not_hide_the_next),
        TEST(a_dump_follows_moves_and_skips_large_code),
        TEST(an_uncertain_time_gives_neither_name),
        TEST(agrees_with_a_linear_search),
        TEST(reuse_does_not_grow_the_table_for_ever),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
