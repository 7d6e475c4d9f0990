/* Encodings are from the Arm Architecture Reference Manual, "A64 instruction set encoding". */
#include "unwind/instruction.h"

#include "base/byte_reader.h"

enum { LENGTH = 4, FP = 29, LR = 30, SP = 31 };

const struct sb_landmark sb_landmarks[] = {
    /* mov x8, #SYS_rt_sigreturn; svc #0 */
    { SB_LANDMARK_SIGNAL_RETURN, "\x68\x11\x80\xd2\x01\x00\x00\xd4", 8, 0 },
    /* glibc's __startcontext: nop, or bti c; mov x0, x19 */
    { SB_LANDMARK_FIBER_ROOT, "\x1f\x20\x03\xd5\xe0\x03\x13\xaa", 8, 0 },
    { SB_LANDMARK_FIBER_ROOT, "\x5f\x24\x03\xd5\xe0\x03\x13\xaa", 8, 0 },
    /* Boost's make_fcontext: str x1, [x0, #0x98]; ret; then mov x0, #0 */
    { SB_LANDMARK_FIBER_ROOT, "\x01\x4c\x00\xf9\xc0\x03\x5f\xd6\x00\x00\x80\xd2", 12, 8 },
    /* musl's __clone: ldp x1, x0, [sp], #16; blr x1 */
    { SB_LANDMARK_THREAD_ROOT, "\xe1\x03\xc1\xa8\x20\x00\x3f\xd6", 8, 8 },
    { 0 },
};

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1u << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
    return sb_sign_extend(bits(word, low, count), count);
}

/* Gives 0, which is no valid instruction, if there is no code. */
static uint32_t word_at(struct sb_elf_image *image, uint64_t file_address)
{
    struct sb_byte_reader code =
        sb_byte_reader_or_failed(sb_elf_image_code(image, file_address, LENGTH), LENGTH);

    return file_address % LENGTH ? 0 : (uint32_t)sb_read_unsigned(&code, LENGTH);
}

static void describe_flow(uint32_t word, uint64_t address, struct sb_instruction *out)
{
    int64_t distance = 0;

    if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
        out->flow = word >> 31 ? SB_FLOW_CALL : SB_FLOW_JUMP;
        distance = signed_bits(word, 0, 26);
    } else if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000) {
        out->flow = SB_FLOW_BRANCH; /* b.cond, cbz, cbnz */
        distance = signed_bits(word, 5, 19);
    } else if ((word & 0x7e000000) == 0x36000000) { /* tbz, tbnz */
        out->flow = SB_FLOW_BRANCH;
        distance = signed_bits(word, 5, 14);
    } else if ((word & 0xfefff000) == 0xd63f0000) { /* blr, and its authenticating forms */
        out->flow = SB_FLOW_COMPUTED_CALL;
    } else if ((word & 0xfffff000) == 0xd65f0000) {
        out->flow = SB_FLOW_RETURN;
    } else if ((word & 0xfefff000) == 0xd61f0000) { /* br; stubs use x16 and x17 */
        out->flow = bits(word, 6, 4) == 8 ? SB_FLOW_STUB_JUMP : SB_FLOW_COMPUTED_JUMP;
    } else if ((word & 0xffe00000) == 0xd4200000) { /* brk */
        out->flow = SB_FLOW_TRAP;
    }
    out->target = address + (uint64_t)(distance * LENGTH);
}

static void transfer(struct sb_instruction *out, uint32_t number, bool is_load, int64_t offset)
{
    const struct sb_stack_access access = { is_load ? SB_TRANSFER_LOAD : SB_TRANSFER_STORE, offset,
                                            false };

    if (number == FP)
        out->frame_pointer = access;
    if (number == LR)
        out->link_register = access;
}

/* Loads and stores whose base is SP. */
static void describe_memory_use(uint32_t word, struct sb_instruction *out)
{
    enum { AFTER = 1, BEFORE = 3 }; /* when the base is updated */
    const bool is_load = bits(word, 22, 1), is_vector = bits(word, 26, 1);
    const uint32_t size = bits(word, 30, 2);

    if ((word & 0x3a000000) == 0x28000000) { /* a pair */
        uint32_t mode = bits(word, 23, 2);
        int64_t offset = signed_bits(word, 15, 7) * (is_vector ? 4 << size : 4 << (size / 2));

        out->sp_change = mode == AFTER || mode == BEFORE ? offset : 0;
        if (!is_vector && size == 2) {
            transfer(out, bits(word, 0, 5), is_load, mode == AFTER ? 0 : offset);
            transfer(out, bits(word, 10, 5), is_load, (mode == AFTER ? 0 : offset) + 8);
        }
    } else if ((word & 0x3b200000) == 0x38000000) { /* one, with a signed offset */
        uint32_t mode = bits(word, 10, 2);
        int64_t offset = signed_bits(word, 12, 9);

        out->sp_change = mode == AFTER || mode == BEFORE ? offset : 0;
        if (!is_vector && size == 3)
            transfer(out, bits(word, 0, 5), is_load, mode == AFTER ? 0 : offset);
    } else if ((word & 0xff800000) == 0xf9000000) { /* one, with a scaled offset */
        transfer(out, bits(word, 0, 5), is_load, (int64_t)bits(word, 10, 12) * 8);
    }
}

static void describe_stack_use(uint32_t word, struct sb_instruction *out)
{
    const uint32_t target = bits(word, 0, 5), source = bits(word, 5, 5);

    if ((word & 0xbf800000) == 0x91000000) { /* add or sub of an immediate; mov to or from SP */
        int64_t offset = (int64_t)bits(word, 10, 12) << (12 * bits(word, 22, 1));

        offset = bits(word, 30, 1) ? -offset : offset;
        if (target == SP) {
            out->sp_source = source == SP   ? SB_SP_FROM_SP
                             : source == FP ? SB_SP_FROM_FP
                                            : SB_SP_LOST;
            out->sp_change = offset;
        } else if (target == FP && source == SP) {
            out->frame_pointer = (struct sb_stack_access){ SB_TRANSFER_ADDRESS, offset, false };
        }
    } else if ((word & 0xbfe00000) == 0x8b200000 || /* add or sub of a register */
               (word & 0xff800000) == 0x92000000 || /* and */
               (word & 0xffe0f800) == 0x04205000) { /* addvl */
        out->sp_source = target == SP ? SB_SP_LOST : SB_SP_FROM_SP;
    } else if (source == SP) {
        describe_memory_use(word, out);
    }
}

bool sb_instruction_decode(struct sb_elf_image *image, uint64_t file_address,
                           struct sb_instruction *out)
{
    const uint32_t push_x16_and_lr = 0xa9bf7bf0, word = word_at(image, file_address);

    if (word >> 16 == 0)
        return false;
    *out = (struct sb_instruction){ .length = LENGTH };
    describe_flow(word, file_address, out);
    describe_stack_use(word, out);
    /* The first PLT entry pushes a pair before it jumps to the loader. */
    if (out->flow == SB_FLOW_STUB_JUMP && word_at(image, file_address - 16) == push_x16_and_lr)
        out->sp_change = 16;
    return true;
}

bool sb_instruction_call_before(struct sb_elf_image *image, uint64_t return_address,
                                struct sb_instruction *out)
{
    return sb_instruction_decode(image, return_address - LENGTH, out) &&
           (out->flow == SB_FLOW_CALL || out->flow == SB_FLOW_COMPUTED_CALL);
}
