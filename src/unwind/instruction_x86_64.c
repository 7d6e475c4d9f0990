/* Encodings are from the opcode maps in Intel's Software Developer's Manual, volume 2. */
#include "unwind/instruction.h"

#include "base/array.h"
#include "base/byte_reader.h"

enum { MAX_LENGTH = 15, RBX = 3, RSP = 4, RBP = 5, R12 = 12, NO_BASE = 16, RIP = 17 };

const struct sb_landmark sb_landmarks[] = {
    /* mov $SYS_rt_sigreturn, %rax; syscall */
    { SB_LANDMARK_SIGNAL_RETURN, "\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05", 9, 0 },
    /* glibc's __start_context: mov %rbx, %rsp; mov (%rsp), %rdi; test %rdi, %rdi */
    { SB_LANDMARK_FIBER_ROOT, "\x48\x89\xdc\x48\x8b\x3c\x24\x48\x85\xff", 10, 0 },
    /* Boost's make_fcontext: jmp *%rbx; then, with or without endbr64, xor %rdi, %rdi; call */
    { SB_LANDMARK_FIBER_ROOT, "\xff\xe3\x48\x31\xff\xe8", 6, 2 },
    { SB_LANDMARK_FIBER_ROOT, "\xff\xe3\xf3\x0f\x1e\xfa\x48\x31\xff\xe8", 10, 2 },
    /* The same with a shadow stack, after a call: jmp *%rbp; jmp *%rbx */
    { SB_LANDMARK_THREAD_ROOT, "\xe8\x02\x00\x00\x00\xff\xe5\xff\xe3", 9, 5 },
    /* musl's __clone: xor %ebp, %ebp; pop %rdi; call *%r9 */
    { SB_LANDMARK_THREAD_ROOT, "\x31\xed\x5f\x41\xff\xd1", 6, 6 },
    { 0 },
};

/* What follows each opcode. '.': nothing; 'm': ModRM; 'b', 'w', 'd', 'q': an immediate of 1, 2, 4
 * or 8 bytes; 'z': of 2 or 4; 'v': of 2, 4 or 8; 'B', 'Z': ModRM and then 'b' or 'z'; 'e': 3 bytes;
 * 'p': it is a prefix; 'x': it is not valid, or is handled apart. */
static const char one_byte_map[] = "mmmmbzxxmmmmbzxx"
                                   "mmmmbzxxmmmmbzxx"
                                   "mmmmbzpxmmmmbzpx"
                                   "mmmmbzpxmmmmbzpx"
                                   "pppppppppppppppp"
                                   "................"
                                   "xxxmppppzZbB...."
                                   "bbbbbbbbbbbbbbbb"
                                   "BZxBmmmmmmmmmmmm"
                                   "..........x....."
                                   "qqqq....bz......"
                                   "bbbbbbbbvvvvvvvv"
                                   "BBw.xxBZe.w..bx."
                                   "mmmmxxx.mmmmmmmm"
                                   "bbbbbbbbddxb...."
                                   "p.pp..mm......mm";

static const char two_byte_map[] = "mmmmx.....x.xm.B"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmxxxxmmmmmmmm"
                                   "......x.xxxxxxxx"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "BBBBmmm.mmxxmmmm"
                                   "dddddddddddddddd"
                                   "mmmmmmmmmmmmmmmm"
                                   "...mBmmm...mBmmm"
                                   "mmmmmmmmmmBmmmmm"
                                   "mmBmBBBm........"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm"
                                   "mmmmmmmmmmmmmmmm";

struct fields {
    uint8_t rex, opcode;
    uint8_t map; /* 0: one byte; 1: 0F; 2: 0F 38; 3: 0F 3A; others as VEX numbers them */
    bool is_vector, is_16_bit, has_32_bit_address;
    uint8_t reg, base; /* from ModRM; `base` is the operand itself unless `is_memory` */
    bool is_memory, has_index;
    int64_t displacement, immediate;
};

/* Reads prefixes and the opcode, and returns its letter in the maps. */
static char read_opcode(struct sb_byte_reader *input, struct fields *fields)
{
    uint8_t byte;

    while (one_byte_map[byte = sb_read_byte(input)] == 'p') {
        fields->rex = (byte & 0xf0) == 0x40 ? byte : 0;
        fields->is_16_bit |= byte == 0x66;
        fields->has_32_bit_address |= byte == 0x67;
    }
    fields->is_vector = byte == 0xc4 || byte == 0xc5 || byte == 0x62;
    if (fields->is_vector) {
        uint64_t payload = sb_read_unsigned(input, byte == 0xc5 ? 1 : byte == 0xc4 ? 2 : 3);

        fields->map = byte == 0xc5 ? 1 : payload & 7;
        byte = sb_read_byte(input);
    } else if (byte == 0x0f) {
        byte = sb_read_byte(input);
        fields->map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
        if (fields->map > 1)
            byte = sb_read_byte(input);
    }
    fields->opcode = byte;
    if (fields->map == 0)
        return fields->is_vector ? 'x' : one_byte_map[byte];
    if (fields->map == 1 && !(fields->is_vector && two_byte_map[byte] == 'x'))
        return two_byte_map[byte];
    return fields->map == 3 ? 'B' : 'm';
}

static void read_modrm(struct sb_byte_reader *input, struct fields *fields)
{
    const uint8_t modrm = sb_read_byte(input), mode = modrm >> 6;
    uint8_t base = modrm & 7;

    fields->reg = (uint8_t)((modrm >> 3 & 7) | (fields->rex & 4) << 1);
    fields->is_memory = mode != 3;
    if (fields->is_memory && base == RSP) {
        uint8_t scaled = sb_read_byte(input);

        fields->has_index = (scaled >> 3 & 7) != RSP || (fields->rex & 2);
        base = scaled & 7;
    }
    fields->base = (uint8_t)(base | (fields->rex & 1) << 3);
    if (mode == 0 && base == RBP)
        fields->base = (modrm & 7) == RBP ? RIP : NO_BASE;
    if (mode == 1)
        fields->displacement = sb_read_signed(input, 1);
    else if (mode == 2 || fields->base >= NO_BASE)
        fields->displacement = sb_read_signed(input, 4);
}

static size_t immediate_bytes(char letter, const struct fields *fields)
{
    const bool is_wide = fields->rex & 8;
    const size_t operand_bytes = fields->is_16_bit && !is_wide ? 2 : 4;

    /* Of this group only `test` has an immediate. */
    if (fields->map == 0 && (fields->opcode & 0xfe) == 0xf6 && (fields->reg & 7) < 2)
        return fields->opcode & 1 ? operand_bytes : 1;
    switch (letter) {
    case 'b':
    case 'B':
        return 1;
    case 'w':
        return 2;
    case 'e':
        return 3;
    case 'd':
        return 4;
    case 'q':
        return fields->has_32_bit_address ? 4 : 8;
    case 'v':
        return is_wide ? 8 : operand_bytes;
    case 'z':
    case 'Z':
        return operand_bytes;
    default:
        return 0;
    }
}

static enum sb_flow flow_of(const struct fields *fields)
{
    if (fields->is_vector || fields->map > 1)
        return SB_FLOW_NEXT;
    switch (fields->map << 8 | fields->opcode) {
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
    case 0x180 ... 0x18f:
        return SB_FLOW_BRANCH;
    case 0xe8:
        return SB_FLOW_CALL;
    case 0xe9:
    case 0xeb:
        return SB_FLOW_JUMP;
    case 0xc2:
    case 0xc3:
        return SB_FLOW_RETURN;
    case 0xca ... 0xcf: /* far returns, int3 and other interrupts */
    case 0xf4:          /* hlt */
    case 0x10b:         /* ud2 */
        return SB_FLOW_TRAP;
    case 0xff:
        if ((fields->reg & 7) == 4)
            return fields->base == RIP ? SB_FLOW_STUB_JUMP : SB_FLOW_COMPUTED_JUMP;
        return (fields->reg & 7) == 2 ? SB_FLOW_COMPUTED_CALL : SB_FLOW_NEXT;
    default:
        return SB_FLOW_NEXT;
    }
}

static void push(struct sb_instruction *out, unsigned source)
{
    out->sp_change = -8;
    out->pushes_argument = source != RBX && source != RBP && (source < R12 || source >= NO_BASE);
    if (source == RBP)
        out->frame_pointer = (struct sb_stack_access){ SB_TRANSFER_STORE, -8, false };
}

static void pop(struct sb_instruction *out, unsigned target)
{
    out->sp_change = 8;
    if (target == RBP)
        out->frame_pointer = (struct sb_stack_access){ SB_TRANSFER_LOAD, 0, false };
    if (target == RSP)
        out->sp_source = SB_SP_LOST;
}

/* target = source + offset */
static void assign(struct sb_instruction *out, unsigned target, unsigned source, int64_t offset)
{
    if (target == RSP) {
        out->sp_source = source == RSP ? SB_SP_FROM_SP : source == RBP ? SB_SP_FROM_FP : SB_SP_LOST;
        out->sp_change = offset;
    } else if (target == RBP && source == RSP) {
        out->frame_pointer = (struct sb_stack_access){ SB_TRANSFER_ADDRESS, offset, false };
    }
}

static void move(struct sb_instruction *out, const struct fields *fields, bool to_register)
{
    if (!fields->is_memory && to_register)
        assign(out, fields->reg, fields->base, 0);
    else if (!fields->is_memory)
        assign(out, fields->base, fields->reg, 0);
    else if (fields->reg == RBP && (fields->base == RSP || fields->base == RBP) &&
             !fields->has_index)
        out->frame_pointer =
            (struct sb_stack_access){ to_register ? SB_TRANSFER_LOAD : SB_TRANSFER_STORE,
                                      fields->displacement, fields->base == RBP };
    else if (to_register)
        assign(out, fields->reg, NO_BASE, 0);
}

/* Instructions with 64-bit operands that may write SP or involve the frame pointer. */
static void describe_wide(const struct fields *fields, struct sb_instruction *out)
{
    enum { ADD = 0, SUB = 5, CMP = 7 };
    const unsigned operand = fields->is_memory ? NO_BASE : fields->base;
    const unsigned operation = fields->reg & 7;

    switch (fields->opcode) {
    case 0x00 ... 0x33: /* arithmetic; the pattern of the low bits gives the direction */
        if ((fields->opcode & 5) == 1)
            assign(out, fields->opcode & 2 ? fields->reg : operand, NO_BASE, 0);
        break;
    case 0x81:
    case 0x83:
        if (operation == ADD || operation == SUB)
            assign(out, operand, operand,
                   operation == ADD ? fields->immediate : -fields->immediate);
        else if (operation != CMP)
            assign(out, operand, NO_BASE, 0);
        break;
    case 0x87: /* xchg */
        assign(out, operand == RSP ? RSP : fields->reg, NO_BASE, 0);
        break;
    case 0x89:
    case 0x8b:
        move(out, fields, fields->opcode == 0x8b);
        break;
    case 0x8d: /* lea */
        assign(out, fields->reg, fields->has_index ? NO_BASE : fields->base, fields->displacement);
        break;
    default:
        break;
    }
}

static void describe_stack_use(const struct fields *fields, struct sb_instruction *out)
{
    const unsigned in_opcode = (fields->opcode & 7u) | (fields->rex & 1u) << 3;

    switch (fields->opcode) {
    case 0x50 ... 0x57:
        push(out, in_opcode);
        break;
    case 0x58 ... 0x5f:
        pop(out, in_opcode);
        break;
    case 0xff:
        if ((fields->reg & 7) != 6)
            break;
        /* fall through */
    case 0x68:
    case 0x6a:
    case 0x9c:
        push(out, NO_BASE);
        break;
    case 0x8f:
    case 0x9d:
        pop(out, NO_BASE);
        break;
    case 0xc8: /* enter */
        out->sp_source = SB_SP_LOST;
        break;
    case 0xc9: /* leave */
        out->sp_source = SB_SP_FROM_FP;
        pop(out, RBP);
        break;
    default:
        if (fields->rex & 8)
            describe_wide(fields, out);
    }
}

/* The first PLT entry is entered with one word pushed, pushes another, and jumps to the loader. */
static bool ends_first_plt_entry(struct sb_elf_image *image, uint64_t jump_address)
{
    const unsigned char *before = sb_elf_image_code(image, jump_address - 6, 6);

    return before && before[0] == 0xff && before[1] == 0x35;
}

bool sb_instruction_decode(struct sb_elf_image *image, uint64_t file_address,
                           struct sb_instruction *out)
{
    const unsigned char *code = NULL;
    struct fields fields = { 0 };
    size_t size = MAX_LENGTH;

    while (size > 0 && !(code = sb_elf_image_code(image, file_address, size)))
        size--;

    struct sb_byte_reader input = sb_byte_reader_or_failed(code, size);
    const char letter = read_opcode(&input, &fields);

    if (letter == 'm' || letter == 'B' || letter == 'Z')
        read_modrm(&input, &fields);
    if (immediate_bytes(letter, &fields))
        fields.immediate = sb_read_signed(&input, immediate_bytes(letter, &fields));
    if (letter == 'x' || input.failed)
        return false;
    *out = (struct sb_instruction){ .length = (unsigned)(input.next - code),
                                    .flow = flow_of(&fields) };
    out->target = file_address + out->length + (uint64_t)fields.immediate;
    if (fields.map == 0)
        describe_stack_use(&fields, out);
    if (out->flow == SB_FLOW_STUB_JUMP && ends_first_plt_entry(image, file_address))
        out->sp_change = 16;
    return true;
}

bool sb_instruction_call_before(struct sb_elf_image *image, uint64_t return_address,
                                struct sb_instruction *out)
{
    /* The direct form first. A prefix does not change where a call ends. */
    static const unsigned lengths[] = { 5, 2, 3, 6, 4, 7 };

    for (size_t i = 0; i < SB_COUNT_OF(lengths); i++) {
        const unsigned char *code =
            sb_elf_image_code(image, return_address - lengths[i], lengths[i]);

        if (code && (*code == 0xe8 || *code == 0xff) &&
            sb_instruction_decode(image, return_address - lengths[i], out) &&
            out->length == lengths[i] &&
            (out->flow == SB_FLOW_COMPUTED_CALL ||
             (out->flow == SB_FLOW_CALL && sb_elf_image_segment_at(image, out->target))))
            return true;
    }
    return false;
}
