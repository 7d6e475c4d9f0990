/* The unwinder chain and declared modules. The stack is: a native leaf, generated code, a native
 * caller, the root. */
#include "../capture/check.h"
#include "base/array.h"
#include "made_up.h"

#include <dwarf.h>
#include <errno.h>

#define GENERATED UINT64_C(0x600000000000)

static struct made_up process;

struct script {
    enum sb_unwind_result result;
    uint64_t frame_bytes; /* 0: take no step */
    int calls;
};

static int set_up(void **state)
{
    const struct bytes rules[] = { BYTES(DW_CFA_nop), BYTES(DW_CFA_nop) };

    (void)state;
    made_up_init(&process, EH_FRAME_WITH_INDEX, rules, 2);
    process.stack[1] = GENERATED + 4;
    process.stack[5] = IN_FUNCTION(2, 4);
    process.stack[7] = IN_FUNCTION(0, 4);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    made_up_deinit(&process);
    return 0;
}

static bool is_not_native(void *context, struct sb_cursor *cursor, const struct sb_frame *frame)
{
    (void)context, (void)cursor;
    return frame->module != process.module;
}

static enum sb_unwind_result run_script(void *context, struct sb_cursor *cursor)
{
    struct script *script = context;
    struct sb_registers caller = *sb_cursor_registers(cursor);

    script->calls++;
    sb_cursor_frame(cursor, sb_cursor_frame_count(cursor) - 1)->name = "generated";
    caller.value[SB_REG_SP] += script->frame_bytes;
    assert_true(sb_cursor_read(cursor, caller.value[SB_REG_SP] - 8, 8, &caller.value[SB_REG_PC]));
    assert_int_equal(sb_cursor_step(cursor, &caller), script->frame_bytes != 0);
    return script->result;
}

static void add_script(struct script *script, int priority)
{
    const struct sb_unwinder unwinder = { .priority = priority,
                                          .context = script,
                                          .can_unwind = is_not_native,
                                          .try_unwind = run_script,
                                          .skips_native_modules = priority % 2 == 0 };

    assert_int_equal(sb_unwinder_chain_add(&process.chain, &unwinder), 0);
}

static void assert_walk(size_t frame_count, enum sb_walk_end end)
{
    const struct sb_walk walk = made_up_walk(&process);

    assert_int_equal(walk.frame_count, frame_count);
    assert_int_equal(walk.end, end);
}

static void test_each_result(void **state)
{
    struct script script = { SB_UNWIND_UNRECOGNISED, 32, 0 };

    (void)state;
    assert_walk(2, SB_WALK_GENERATED_CODE);
    add_script(&script, 0);
    assert_walk(4, SB_WALK_COMPLETE);
    assert_string_equal(made_up_walk(&process).frames[1].name, "generated");
    script.result = SB_UNWIND_ABORTED;
    assert_walk(3, SB_WALK_UNKNOWN_CODE);
    script.result = SB_UNWIND_COMPLETED;
    assert_walk(3, SB_WALK_COMPLETE);
    script = (struct script){ SB_UNWIND_UNRECOGNISED, 0, 0 };
    assert_walk(2, SB_WALK_GENERATED_CODE);
}

static void test_highest_then_newest_is_the_only_one_tried(void **state)
{
    struct script older = { SB_UNWIND_UNRECOGNISED, 32, 0 }, lower = older;
    struct script newer = { SB_UNWIND_ABORTED, 0, 0 };

    (void)state;
    add_script(&older, 5);
    add_script(&newer, 5);
    add_script(&lower, 1);
    assert_walk(2, SB_WALK_GENERATED_CODE);
    assert_int_equal(newer.calls, 1);
    assert_int_equal(older.calls + lower.calls, 0);
}

static void insert_below_caller(void *context, struct sb_cursor *cursor)
{
    const struct sb_frame frame = { .name = context };
    char byte;

    assert_int_equal(sb_cursor_frame_place(cursor, 2).stack_pointer, STACK_WORD(6));
    assert_true(sb_cursor_insert_frame(cursor, 2, &frame));
    assert_false(sb_cursor_insert_frame(cursor, 6, &frame));
    assert_false(sb_cursor_read(cursor, STACK_START - 1, 1, &byte));
    assert_false(sb_cursor_read(cursor, STACK_WORD(STACK_WORDS), 1, &byte));
    assert_false(sb_cursor_read(cursor, STACK_WORD(1), SIZE_MAX, &byte));
}

static void test_inserted_frame(void **state)
{
    const struct sb_unwinder inserter = { .context = "script", .end_walk = insert_below_caller };
    struct script script = { SB_UNWIND_UNRECOGNISED, 32, 0 };

    (void)state;
    add_script(&script, 0);
    assert_int_equal(sb_unwinder_chain_add(&process.chain, &inserter), 0);

    const struct sb_walk walk = made_up_walk(&process);

    assert_int_equal(walk.frame_count, 5);
    assert_string_equal(walk.frames[2].name, "script");
    assert_int_equal(walk.frames[3].address, IN_FUNCTION(2, 3) - LOAD_BIAS);
}

static struct sb_mapping declare(enum sb_module_kind kind, uint64_t start, uint64_t size_bytes)
{
    const struct sb_module_identity identity = { .path = "declared" };
    struct sb_mapping mapping = { start, start + size_bytes, start, NULL };

    assert_int_equal(
        sb_module_cache_declare(process.cache, kind, &identity, size_bytes, &mapping.module), 0);
    return mapping;
}

static void test_non_native_module_wins_inside_a_native_one(void **state)
{
    const struct sb_mapping inside = declare(SB_MODULE_NON_NATIVE, IN_FUNCTION(2, 0), 8);

    (void)state;
    process.stack[1] = IN_FUNCTION(2, 4);
    process.stack[3] = IN_FUNCTION(0, 4);
    assert_walk(3, SB_WALK_COMPLETE);
    assert_int_equal(sb_address_space_add(process.space, &inside), 0);
    assert_walk(2, SB_WALK_GENERATED_CODE);
    assert_ptr_equal(made_up_walk(&process).frames[1].module, inside.module);
    assert_int_equal(sb_address_space_retire(process.space, inside.module), 0);
    assert_int_equal(sb_address_space_retire(process.space, inside.module), -ENOENT);
    assert_walk(3, SB_WALK_COMPLETE);
}

static void test_overlaps_and_listing(void **state)
{
    const struct sb_mapping mappings[] = {
        declare(SB_MODULE_NON_NATIVE, 0x100, 0x100),
        declare(SB_MODULE_CUSTOM, 0x1000, 0x100),
        declare(SB_MODULE_NON_NATIVE, 0x1ff, 0x100),
        declare(SB_MODULE_CUSTOM, LOAD_BIAS - 1, 2),
    };

    (void)state;
    for (size_t i = 0; i < SB_COUNT_OF(mappings); i++)
        assert_int_equal(sb_address_space_add(process.space, &mappings[i]), i < 2 ? 0 : -EEXIST);
    assert_ptr_equal(sb_address_space_at(process.space, 1)->module, process.module);
    assert_int_equal(sb_address_space_replace(process.space, NULL, 0), 0);
    assert_ptr_equal(sb_address_space_at(process.space, 0)->module, mappings[1].module);
    assert_ptr_equal(sb_address_space_at(process.space, 1)->module, mappings[0].module);
    assert_null(sb_address_space_at(process.space, 2));
    assert_null(sb_address_space_find(process.space, 0x200));
    assert_null(sb_address_space_find(process.space, UINT64_MAX));
}

static void test_new_mapping_displaces_only_what_it_covers(void **state)
{
    struct sb_address_space *child;

    (void)state;
    assert_int_equal(sb_address_space_copy(process.space, &child), 0);
    assert_int_equal(sb_address_space_map(child, NULL, 0, LOAD_BIAS + 16, LOAD_BIAS + 32, 0), 0);
    assert_null(sb_address_space_find(child, LOAD_BIAS + 16));
    assert_int_equal(sb_address_space_find(child, LOAD_BIAS + 15)->load_bias, LOAD_BIAS);
    assert_int_equal(sb_address_space_find(child, LOAD_BIAS + 32)->load_bias, LOAD_BIAS);
    assert_non_null(sb_address_space_find(process.space, LOAD_BIAS + 16));
    sb_address_space_destroy(child);
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_each_result),          TEST(test_highest_then_newest_is_the_only_one_tried),
        TEST(test_inserted_frame),       TEST(test_non_native_module_wins_inside_a_native_one),
        TEST(test_overlaps_and_listing), TEST(test_new_mapping_displaces_only_what_it_covers),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
