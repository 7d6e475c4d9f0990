/* Hand-written and generated CFI, on hand-made stacks. */
#include "../capture/check.h"
#include "base/array.h"
#include "made_up.h"
#include "unwind/expression.h"

#include <dwarf.h>
#include <stdlib.h>
#include <string.h>

enum { SCRATCH = 1, RA = SB_RETURN_COLUMN, SP = SB_REG_SP, FP = SB_REG_FP };

#define ROOT_RETURN IN_FUNCTION(0, 4)

/* The thread is 8 bytes into the function. Stack word 5 returns to the root, word 0 points to word
 * 6, the frame pointer to word 4, and the scratch register to word 2. The other words are 0. */
static const struct {
    const char *name;
    enum sb_walk_end end;
    struct bytes rules;
} cases[] = {
    { "offset", SB_WALK_COMPLETE, BYTES(DW_CFA_def_cfa_offset, 48) },
    { "factored offset", SB_WALK_COMPLETE, BYTES(DW_CFA_def_cfa_offset_sf, 0x7a) },
    { "frame pointer", SB_WALK_COMPLETE, BYTES(DW_CFA_def_cfa_register, FP) },
    { "scratch register", SB_WALK_COMPLETE, BYTES(DW_CFA_def_cfa_sf, SCRATCH, 0x7c) },
    { "loaded CFA", SB_WALK_COMPLETE,
      BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_breg0 + SP, 0, DW_OP_deref) },
    { "register after an expression", SB_WALK_COMPLETE,
      BYTES(DW_CFA_def_cfa_expression, 1, DW_OP_lit0, DW_CFA_def_cfa_register, FP) },
    { "row starts at the PC", SB_WALK_COMPLETE,
      BYTES(DW_CFA_advance_loc | 8, DW_CFA_def_cfa_offset, 48) },
    { "row starts after the PC", SB_WALK_COMPLETE,
      BYTES(DW_CFA_def_cfa_offset, 48, DW_CFA_advance_loc1, 9, DW_CFA_def_cfa_offset, 8) },
    { "wide advances", SB_WALK_COMPLETE,
      BYTES(DW_CFA_advance_loc2, 4, 0, DW_CFA_def_cfa_offset, 48, DW_CFA_advance_loc4, 5, 0, 0, 0,
            DW_CFA_def_cfa_offset, 8) },
    { "set location", SB_WALK_COMPLETE,
      BYTES(DW_CFA_def_cfa_offset, 48, DW_CFA_set_loc, 0x49, 0x10, 0, 0, 0, 0, 0, 0,
            DW_CFA_def_cfa_offset, 8) },
    { "remembered state", SB_WALK_COMPLETE,
      BYTES(DW_CFA_def_cfa_offset, 48, DW_CFA_remember_state, DW_CFA_def_cfa_offset, 8,
            DW_CFA_restore_state) },
    { "restored rule", SB_WALK_COMPLETE,
      BYTES(DW_CFA_def_cfa_offset, 48, DW_CFA_offset | RA, 2, DW_CFA_restore | RA) },
    { "saved above the CFA", SB_WALK_COMPLETE, BYTES(DW_CFA_offset_extended_sf, RA, 0x7d) },
    { "saved by expression", SB_WALK_COMPLETE,
      BYTES(DW_CFA_expression, RA, 2, DW_OP_plus_uconst, 24) },
    { "value by expression", SB_WALK_COMPLETE,
      BYTES(DW_CFA_val_expression, RA, 3, DW_OP_breg0 + FP, 8, DW_OP_deref) },
    { "what no walk needs", SB_WALK_COMPLETE,
      BYTES(DW_CFA_offset_extended, 72, 3, DW_CFA_GNU_args_size, 16, DW_CFA_AARCH64_negate_ra_state,
            DW_CFA_def_cfa_offset, 48) },
    { "beyond the copy", SB_WALK_STACK_CUT, BYTES(DW_CFA_def_cfa_offset, 0x80, 0x80, 1) },
    { "expression beyond the copy", SB_WALK_STACK_CUT,
      BYTES(DW_CFA_def_cfa_expression, 2, DW_OP_lit8, DW_OP_deref) },
    { "zero return address", SB_WALK_BAD_RULES, BYTES(DW_CFA_nop) },
    { "return to the stack", SB_WALK_BAD_RULES, BYTES(DW_CFA_def_cfa_offset, 8) },
    { "CFA below SP", SB_WALK_BAD_RULES,
      BYTES(DW_CFA_def_cfa_offset_sf, 1, DW_CFA_offset_extended_sf, RA, 0x7a) },
    { "unknown instruction", SB_WALK_BAD_RULES, BYTES(DW_CFA_def_cfa_offset, 48, 0x3f, 0) },
    { "unfinished instruction", SB_WALK_BAD_RULES, BYTES(DW_CFA_def_cfa_offset, 0xb0) },
    { "unknown register", SB_WALK_BAD_RULES, BYTES(DW_CFA_def_cfa, 99, 48) },
    { "nothing remembered", SB_WALK_BAD_RULES,
      BYTES(DW_CFA_def_cfa_offset, 48, DW_CFA_restore_state) },
    { "endless expression", SB_WALK_BAD_RULES,
      BYTES(DW_CFA_def_cfa_expression, 3, DW_OP_skip, 0xfd, 0xff) },
};

static void test_each_kind_of_rule(void **state)
{
    (void)state;
    for (size_t i = 0; i < 3 * SB_COUNT_OF(cases); i++) {
        struct made_up process;

        made_up_init(&process, i % 3, &cases[i / 3].rules, 1);
        process.stack[0] = STACK_WORD(6);
        process.stack[5] = ROOT_RETURN;
        process.snapshot.registers.value[FP] = STACK_WORD(4);
        process.snapshot.registers.value[SCRATCH] = STACK_WORD(2);

        const struct sb_walk walk = made_up_walk(&process);
        const bool is_complete = cases[i / 3].end == SB_WALK_COMPLETE;

        if (walk.end != cases[i / 3].end || walk.frame_count != 1u + is_complete)
            fail_msg("%s: end %d after %zu frames", cases[i / 3].name, walk.end, walk.frame_count);
        assert_int_equal(walk.frames[0].address, IN_FUNCTION(1, 8) - LOAD_BIAS);
        if (is_complete)
            assert_int_equal(walk.frames[1].address, ROOT_RETURN - 1 - LOAD_BIAS);
        made_up_deinit(&process);
    }
}

static void test_rules_that_never_read_the_stack_cannot_loop(void **state)
{
    const struct bytes rules = BYTES(DW_CFA_register, RA, SCRATCH);
    struct made_up process;

    (void)state;
    made_up_init(&process, EH_FRAME, &rules, 1);
    process.snapshot.registers.value[SCRATCH] = IN_FUNCTION(1, 12);

    const struct sb_walk walk = made_up_walk(&process);

    assert_int_equal(walk.end, SB_WALK_BAD_RULES);
    assert_in_range(walk.frame_count, 2, 2 * STACK_WORDS);
    made_up_deinit(&process);
}

static void test_return_address_after_no_call_is_dropped(void **state)
{
    const struct bytes rules = BYTES(DW_CFA_nop);
    struct made_up process;

    (void)state;
    made_up_init(&process, EH_FRAME_WITH_INDEX, &rules, 1);
    process.stack[1] = IN_FUNCTION(9, 0);

    const struct sb_walk walk = made_up_walk(&process);

    assert_int_equal(walk.end, SB_WALK_BAD_RULES);
    assert_int_equal(walk.frame_count, 1);
    made_up_deinit(&process);
}

static void test_rules_do_not_pass_to_the_next_module_with_an_index(void **state)
{
    const struct bytes rules[] = { BYTES(DW_CFA_nop), BYTES(DW_CFA_def_cfa_offset, 48) };
    struct made_up process;

    (void)state;
    made_up_init(&process, EH_FRAME_WITH_INDEX, &rules[0], 1);
    process.stack[1] = ROOT_RETURN;
    assert_int_equal(made_up_walk(&process).end, SB_WALK_COMPLETE);

    const uint32_t index = sb_module_index(process.module);
    int attempts = 0;

    do {
        sb_module_cache_trim(process.cache);
        made_up_load(&process, EH_FRAME_WITH_INDEX, &rules[1], 1);
    } while (sb_module_index(process.module) != index && ++attempts < 1000);
    assert_int_equal(sb_module_index(process.module), index);
    process.stack[1] = 0;
    process.stack[5] = ROOT_RETURN;
    assert_int_equal(made_up_walk(&process).end, SB_WALK_COMPLETE);
    made_up_deinit(&process);
}

static void test_function_bounds(void **state)
{
    const struct bytes rules = BYTES(DW_CFA_nop);
    const uint64_t second = CODE_START + FUNCTION_BYTES;
    struct made_up process;
    uint64_t start, limit;

    (void)state;
    for (enum cfi_section section = 0; section <= DEBUG_FRAME; section++) {
        made_up_init(&process, section, &rules, 1);
        assert_true(sb_module_function_bounds(process.module, second, &start, &limit));
        assert_int_equal(start, second);
        assert_int_equal(limit, second + FUNCTION_BYTES);
        assert_false(sb_module_function_bounds(process.module, limit, &start, &limit));
        assert_false(sb_module_function_bounds(process.module, CODE_START - 1, &start, &limit));
        made_up_deinit(&process);
    }
}

/* Each function saves some registers, and finds its frame through SP or one of those. */
static void generate_calls(struct made_up *process, size_t count)
{
    enum { PRESERVED = SB_SAVED_REGISTER_COUNT - 1 };
    struct bytes rules[MAX_FUNCTIONS] = { 0 };
    uint64_t stack[STACK_WORDS], values[SB_REG_COUNT] = { 0 };
    size_t sp = STACK_WORDS;

    for (size_t i = 0; i < STACK_WORDS; i++)
        stack[i] = IN_FUNCTION(random() % (long)count, 12);
    for (size_t number = count; number > 0; number--) {
        unsigned char *next = rules[number - 1].items, base = SP, words = 1;
        const size_t cfa = sp;

        stack[cfa - 1] = IN_FUNCTION(number == count ? 0 : number + 1, 8);
        for (size_t i = 0; i < PRESERVED; i++) {
            const uint8_t saved = sb_saved_registers[i];

            if (random() % 2)
                continue;
            *next++ = DW_CFA_offset | saved;
            *next++ = ++words;
            stack[cfa - words] = values[saved];
            values[saved] = (uint64_t)random();
            base = random() % 8 == 0 || (saved == FP && random() % 2) ? saved : base;
        }
        sp = cfa - words - (size_t)random() % 3;
        values[base] = STACK_WORD(base == SP ? sp : cfa - 2);
        *next++ = DW_CFA_def_cfa;
        *next++ = base;
        *next++ = (unsigned char)(STACK_WORD(cfa) - values[base]);
        rules[number - 1].size = (size_t)(next - rules[number - 1].items);
    }
    made_up_init(process, (enum cfi_section)(random() % 3), rules, count);
    values[SP] = STACK_WORD(sp);
    values[SB_REG_PC] = IN_FUNCTION(1, 7);
    memcpy(process->stack, stack, sizeof stack);
    memcpy(process->snapshot.registers.value, values, sizeof values);
}

static void test_generated_stacks_whole_and_cut_at_every_word(void **state)
{
    (void)state;
    for (unsigned seed = 1; seed <= 150; seed++) {
        const size_t count = 1 + seed % 30;
        struct made_up process;
        struct sb_stack_copy *copy = &process.snapshot.stacks[0];

        srandom(seed);
        generate_calls(&process, count);
        for (; copy->address + copy->size_bytes > process.snapshot.registers.value[SP];
             copy->size_bytes -= 8) {
            const struct sb_walk walk = made_up_walk(&process);
            const bool is_whole = copy->size_bytes == sizeof process.stack;

            assert_int_equal(walk.end, is_whole ? SB_WALK_COMPLETE : SB_WALK_STACK_CUT);
            assert_in_range(walk.frame_count, is_whole ? count + 1 : 1, count + is_whole);
            for (size_t i = 0; i < walk.frame_count; i++)
                assert_int_equal(walk.frames[i].address,
                                 IN_FUNCTION(i < count ? i + 1 : 0, 7) - LOAD_BIAS);
        }
        made_up_deinit(&process);
    }
}

static void test_expressions(void **state)
{
#define MINUS(number) DW_OP_const1s, 256 - (number)
    static const struct {
        enum sb_evaluation outcome;
        int64_t value;
        struct bytes code;
    } table[] = {
        { SB_EVALUATED, 0xfffe, BYTES(DW_OP_const2u, 0xfe, 0xff) },
        { SB_EVALUATED, -2, BYTES(DW_OP_const4s, 0xfe, 0xff, 0xff, 0xff) },
        { SB_EVALUATED, -129, BYTES(DW_OP_consts, 0xff, 0x7e) },
        { SB_EVALUATED, 5, BYTES(DW_OP_lit7, DW_OP_lit2, DW_OP_minus) },
        { SB_EVALUATED, -3, BYTES(MINUS(7), DW_OP_lit2, DW_OP_div) },
        { SB_EVALUATED, 1, BYTES(DW_OP_lit7, DW_OP_lit2, DW_OP_mod) },
        { SB_EVALUATED, -4, BYTES(MINUS(8), DW_OP_lit1, DW_OP_shra) },
        { SB_EVALUATED, INT64_MAX, BYTES(MINUS(1), DW_OP_lit1, DW_OP_shr) },
        { SB_EVALUATED, 0, BYTES(DW_OP_lit1, DW_OP_const1u, 64, DW_OP_shl) },
        { SB_EVALUATED, 1, BYTES(MINUS(1), DW_OP_lit0, DW_OP_lt) },
        { SB_EVALUATED, 7, BYTES(MINUS(7), DW_OP_abs) },
        { SB_EVALUATED, -5, BYTES(DW_OP_lit7, DW_OP_lit2, DW_OP_swap, DW_OP_minus) },
        { SB_EVALUATED, 2, BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot) },
        { SB_EVALUATED, 3, BYTES(DW_OP_lit1, DW_OP_lit2, DW_OP_lit3, DW_OP_rot, DW_OP_pick, 2) },
        { SB_EVALUATED, 1, BYTES(DW_OP_lit1, DW_OP_lit9, DW_OP_bra, 1, 0, DW_OP_lit2) },
        { SB_EVALUATED, 2, BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_bra, 1, 0, DW_OP_lit2) },
        { SB_EVALUATED, 0x0302, BYTES(DW_OP_bregx, 0, 1, DW_OP_deref_size, 2) },
        { SB_NEEDS_MEMORY, 0, BYTES(DW_OP_breg0, 1, DW_OP_deref) },
        { SB_NEEDS_REGISTER, 0, BYTES(DW_OP_breg1, 0) },
        { SB_MALFORMED, 0, BYTES(DW_OP_lit1, DW_OP_lit0, DW_OP_div) },
        { SB_MALFORMED, 0, BYTES(DW_OP_lit1, DW_OP_plus) },
        { SB_MALFORMED, 0, BYTES(DW_OP_lit1, DW_OP_skip, 1, 0) },
        { SB_MALFORMED, 0, BYTES(DW_OP_lit1, DW_OP_skip, 0xfc, 0xff) },
        { SB_MALFORMED, 0, BYTES(DW_OP_const2u, 1) },
    };
    const unsigned char memory[8] = { 1, 2, 3, 4, 5, 6, 7, 8 };
    const struct sb_snapshot snapshot = { .registers = { { STACK_START }, SB_REG_BIT(0) },
                                          .stacks = { { STACK_START, sizeof memory, memory } } };

    (void)state;
    for (size_t i = 0; i < SB_COUNT_OF(table); i++) {
        uint64_t value;
        enum sb_evaluation outcome =
            sb_expression_evaluate(sb_byte_reader(table[i].code.items, table[i].code.size),
                                   &snapshot, &snapshot.registers, NULL, &value);

        if (outcome != table[i].outcome ||
            (outcome == SB_EVALUATED && (int64_t)value != table[i].value))
            fail_msg("row %zu: outcome %d, value %lld", i, outcome, (long long)value);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_kind_of_rule),
        cmocka_unit_test(test_rules_that_never_read_the_stack_cannot_loop),
        cmocka_unit_test(test_return_address_after_no_call_is_dropped),
        cmocka_unit_test(test_function_bounds),
        cmocka_unit_test(test_rules_do_not_pass_to_the_next_module_with_an_index),
        cmocka_unit_test(test_generated_stacks_whole_and_cut_at_every_word),
        cmocka_unit_test(test_expressions),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
