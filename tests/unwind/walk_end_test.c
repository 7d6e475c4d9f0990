/* Each way in which a walk can end gives its own cause. */
#include "../capture/check.h"
#include "made_up.h"

#include <dwarf.h>
#include <sys/resource.h>

#define GENERATED UINT64_C(0x600000000000)

static struct made_up process;

static int set_up(void **state)
{
    const struct bytes rules[] = { BYTES(DW_CFA_nop), BYTES(DW_CFA_def_cfa, 3, 16),
                                   BYTES(DW_CFA_def_cfa_offset, 0) };

    (void)state;
    made_up_init(&process, EH_FRAME_WITH_INDEX, rules, 3);
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    made_up_deinit(&process);
    return 0;
}

static enum sb_walk_end end_from(uint64_t pc)
{
    process.snapshot.registers.value[SB_REG_PC] = pc;
    return made_up_walk(&process).end;
}

static void test_causes_in_a_module(void **state)
{
    (void)state;
    process.stack[1] = IN_FUNCTION(0, 4);
    assert_int_equal(end_from(IN_FUNCTION(1, 8)), SB_WALK_COMPLETE);
    assert_int_equal(end_from(IN_FUNCTION(9, 8)), SB_WALK_UNKNOWN_CODE);
    process.stack[1] = IN_FUNCTION(3, 4);
    assert_int_equal(end_from(IN_FUNCTION(1, 8)), SB_WALK_BAD_RULES);
    process.snapshot.stacks[0].size_bytes = 8;
    assert_int_equal(end_from(IN_FUNCTION(1, 8)), SB_WALK_STACK_CUT);
}

static void test_a_blocked_thread_lacks_a_register(void **state)
{
    (void)state;
    process.snapshot.blocked = true;
    process.snapshot.registers.known &= ~SB_REG_BIT(3); /* the base of function 2 */
    assert_int_equal(end_from(IN_FUNCTION(2, 8)), SB_WALK_NO_REGISTERS);
}

static void test_generated_code_with_and_without_frame_pointers(void **state)
{
    (void)state;
    assert_int_equal(end_from(GENERATED), SB_WALK_GENERATED_CODE);
    process.snapshot.registers.value[SB_REG_FP] = STACK_WORD(2);
    for (int word = 2; word < STACK_WORDS; word += 2) {
        process.stack[word] = STACK_WORD(word + 2);
        process.stack[word + 1] = GENERATED + 4;
    }
    assert_int_equal(end_from(GENERATED), SB_WALK_STACK_CUT);
}

static enum sb_walk_end end_in_file(const char *path)
{
    const struct sb_module_identity identity = { .path = path, .build_id_bytes = 20 };

    assert_int_equal(
        sb_address_space_map(process.space, &identity, 0, GENERATED, GENERATED + 4096, 0), 0);
    return end_from(GENERATED);
}

static void test_a_file_that_is_missing_or_cannot_be_opened(void **state)
{
    struct rlimit limit;

    (void)state;
    assert_int_equal(end_in_file("/no/such/library.so"), SB_WALK_FILE_MISSING);
    getrlimit(RLIMIT_NOFILE, &limit);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, limit.rlim_max });
    sb_address_space_add_from_proc(process.space, 0);

    const enum sb_walk_end without_maps = end_from(GENERATED + 8192);
    const enum sb_walk_end without_file = end_in_file("/proc/self/exe");

    setrlimit(RLIMIT_NOFILE, &limit);
    assert_int_equal(without_maps, SB_WALK_NO_DESCRIPTORS);
    assert_int_equal(without_file, SB_WALK_NO_DESCRIPTORS);
}

static void test_every_cause_has_its_own_name_and_a_cure(void **state)
{
    (void)state;
    for (int end = SB_WALK_COMPLETE + 1; end < SB_WALK_END_COUNT; end++) {
        assert_non_null(sb_walk_end_cause(end).cure);
        for (int other = SB_WALK_COMPLETE + 1; other < end; other++)
            assert_string_not_equal(sb_walk_end_cause(end).frame_name,
                                    sb_walk_end_cause(other).frame_name);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(test_causes_in_a_module),
        TEST(test_a_blocked_thread_lacks_a_register),
        TEST(test_generated_code_with_and_without_frame_pointers),
        TEST(test_a_file_that_is_missing_or_cannot_be_opened),
        TEST(test_every_cause_has_its_own_name_and_a_cure),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
