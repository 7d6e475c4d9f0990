/* Usage: unwind_decode FILE
 * Reads file addresses in hex, and prints the length of the instruction at each (0 if it is not
 * understood) and what it adds to SP ("?" if that is not a constant). */
#include "unwind/instruction.h"

#include <err.h>
#include <inttypes.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    struct sb_elf_image image;
    uint64_t address;

    if (argc != 2 || sb_elf_image_init_file(&image, argv[1], SB_IMAGE_MAPPED) != 0)
        errx(2, "cannot open the file");
    while (scanf("%" SCNx64, &address) == 1) {
        struct sb_instruction instruction = { 0 };

        sb_instruction_decode(&image, address, &instruction);
        if (instruction.sp_source == SB_SP_FROM_SP)
            printf("%u %" PRId64 "\n", instruction.length, instruction.sp_change);
        else
            printf("%u ?\n", instruction.length);
    }
    sb_elf_image_deinit(&image);
    return 0;
}
