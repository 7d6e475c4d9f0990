#include "unwind/expression.h"

#include "unwind/stack_memory.h"

#include <dwarf.h>

enum { MAX_DEPTH = 64, MAX_OPERATIONS = 1024 };

struct evaluator {
    struct sb_byte_reader input;
    const unsigned char *start;
    const struct sb_snapshot *snapshot;
    const struct sb_registers *registers;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
    enum sb_evaluation outcome;
};

/* The first failure is the one reported. */
static uint64_t fail(struct evaluator *evaluator, enum sb_evaluation outcome)
{
    if (evaluator->outcome == SB_EVALUATED)
        evaluator->outcome = outcome;
    return 0;
}

static void push(struct evaluator *evaluator, uint64_t value)
{
    if (evaluator->depth < MAX_DEPTH)
        evaluator->stack[evaluator->depth++] = value;
    else
        fail(evaluator, SB_MALFORMED);
}

static uint64_t peek(struct evaluator *evaluator, size_t from_top)
{
    return from_top < evaluator->depth ? evaluator->stack[evaluator->depth - 1 - from_top]
                                       : fail(evaluator, SB_MALFORMED);
}

static uint64_t pop(struct evaluator *evaluator)
{
    return evaluator->depth ? evaluator->stack[--evaluator->depth] : fail(evaluator, SB_MALFORMED);
}

static uint64_t load(struct evaluator *evaluator, uint64_t address, size_t size)
{
    uint64_t value = 0;

    if (size == 0 || size > sizeof value)
        return fail(evaluator, SB_MALFORMED);
    if (!sb_stack_read(evaluator->snapshot, address, size, &value))
        return fail(evaluator, SB_NEEDS_MEMORY);
    return value;
}

static uint64_t register_plus_offset(struct evaluator *evaluator, uint64_t number)
{
    if (!sb_register_is_known(evaluator->registers, number))
        return fail(evaluator, SB_NEEDS_REGISTER);
    return evaluator->registers->value[number] + (uint64_t)sb_read_sleb128(&evaluator->input);
}

static void jump_if(struct evaluator *evaluator, bool taken)
{
    struct sb_byte_reader *input = &evaluator->input;
    int64_t distance = sb_read_signed(input, 2);

    if (distance < evaluator->start - input->next || distance > input->end - input->next)
        fail(evaluator, SB_MALFORMED);
    else if (taken)
        input->next += distance;
}

/* Moves the top of the stack below the next `count`. */
static void sink_top(struct evaluator *evaluator, size_t count)
{
    if (evaluator->depth <= count) {
        fail(evaluator, SB_MALFORMED);
        return;
    }

    uint64_t *bottom = &evaluator->stack[evaluator->depth - 1 - count], top = bottom[count];

    memmove(bottom + 1, bottom, count * sizeof top);
    *bottom = top;
}

static uint64_t binary_operation(struct evaluator *evaluator, uint8_t opcode)
{
    const uint64_t right = pop(evaluator), left = pop(evaluator);

    switch (opcode) {
    case DW_OP_and:
        return left & right;
    case DW_OP_or:
        return left | right;
    case DW_OP_xor:
        return left ^ right;
    case DW_OP_plus:
        return left + right;
    case DW_OP_minus:
        return left - right;
    case DW_OP_mul:
        return left * right;
    case DW_OP_div:
        if (right == UINT64_MAX) /* the one division that can overflow */
            return -left;
        return right ? (uint64_t)((int64_t)left / (int64_t)right) : fail(evaluator, SB_MALFORMED);
    case DW_OP_mod:
        return right ? left % right : fail(evaluator, SB_MALFORMED);
    case DW_OP_shl:
        return right < 64 ? left << right : 0;
    case DW_OP_shr:
        return right < 64 ? left >> right : 0;
    case DW_OP_shra:
        return (uint64_t)((int64_t)left >> (right < 64 ? right : 63));
    case DW_OP_eq:
        return left == right;
    case DW_OP_ne:
        return left != right;
    case DW_OP_lt:
        return (int64_t)left < (int64_t)right;
    case DW_OP_le:
        return (int64_t)left <= (int64_t)right;
    case DW_OP_gt:
        return (int64_t)left > (int64_t)right;
    case DW_OP_ge:
        return (int64_t)left >= (int64_t)right;
    default:
        return fail(evaluator, SB_MALFORMED);
    }
}

/* Runs an operation that pushes one value, and returns that. */
static uint64_t compute(struct evaluator *evaluator, uint8_t opcode)
{
    struct sb_byte_reader *input = &evaluator->input;
    uint64_t value;

    switch (opcode) {
    case DW_OP_lit0 ... DW_OP_lit31:
        return opcode - DW_OP_lit0;
    case DW_OP_const1u ... DW_OP_const8s: /* they alternate: 1u, 1s, 2u, 2s and so on */
        value = UINT64_C(1) << (opcode - DW_OP_const1u) / 2;
        return opcode & 1 ? (uint64_t)sb_read_signed(input, value) : sb_read_unsigned(input, value);
    case DW_OP_constu:
    case DW_OP_consts:
        return sb_read_leb128(input, opcode == DW_OP_consts);
    case DW_OP_breg0 ... DW_OP_breg31:
        return register_plus_offset(evaluator, opcode - DW_OP_breg0);
    case DW_OP_bregx:
        return register_plus_offset(evaluator, sb_read_uleb128(input));
    case DW_OP_dup:
        return peek(evaluator, 0);
    case DW_OP_over:
        return peek(evaluator, 1);
    case DW_OP_pick:
        return peek(evaluator, sb_read_byte(input));
    case DW_OP_deref:
        return load(evaluator, pop(evaluator), 8);
    case DW_OP_deref_size:
        return load(evaluator, pop(evaluator), sb_read_byte(input));
    case DW_OP_abs:
        value = pop(evaluator);
        return (int64_t)value < 0 ? -value : value;
    case DW_OP_neg:
        return -pop(evaluator);
    case DW_OP_not:
        return ~pop(evaluator);
    case DW_OP_plus_uconst:
        return pop(evaluator) + sb_read_uleb128(input);
    default:
        return binary_operation(evaluator, opcode);
    }
}

static void run_operation(struct evaluator *evaluator)
{
    const uint8_t opcode = sb_read_byte(&evaluator->input);

    if (opcode == DW_OP_drop)
        pop(evaluator);
    else if (opcode == DW_OP_swap || opcode == DW_OP_rot)
        sink_top(evaluator, opcode == DW_OP_swap ? 1 : 2);
    else if (opcode == DW_OP_skip || opcode == DW_OP_bra)
        jump_if(evaluator, opcode == DW_OP_skip || pop(evaluator) != 0);
    else if (opcode != DW_OP_nop)
        push(evaluator, compute(evaluator, opcode));
}

enum sb_evaluation sb_expression_evaluate(struct sb_byte_reader code,
                                          const struct sb_snapshot *snapshot,
                                          const struct sb_registers *registers, const uint64_t *cfa,
                                          uint64_t *out)
{
    struct evaluator evaluator = {
        .input = code, .start = code.next, .snapshot = snapshot, .registers = registers
    };

    if (cfa)
        push(&evaluator, *cfa);
    for (int i = 0; sb_bytes_left(&evaluator.input) && evaluator.outcome == SB_EVALUATED; i++) {
        run_operation(&evaluator);
        if (i == MAX_OPERATIONS || evaluator.input.failed)
            fail(&evaluator, SB_MALFORMED);
    }
    *out = pop(&evaluator);
    return evaluator.input.failed ? SB_MALFORMED : evaluator.outcome;
}
