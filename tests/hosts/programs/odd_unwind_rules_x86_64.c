/* Hot assembly whose unwind rules are unusual, wrong or missing. */
#include "host.h"

#define FUNCTION(name, before, after)                                     \
    void name(void);                                                      \
    __asm__(".text\n.type " #name ", @function\n" #name ":\n" before "\n" \
            "mov $300000, %ecx\n1: dec %ecx\njnz 1b\n" after "\n.size " #name ", . - " #name "\n")

FUNCTION(cfa_in_rax, ".cfi_startproc\nmov %rsp, %rax\n.cfi_def_cfa %rax, 8\nand $-256, %rsp",
         "mov %rax, %rsp\n.cfi_def_cfa %rsp, 8\nret\n.cfi_endproc");
/* The escape is DW_CFA_def_cfa_expression: *(rsp + 0) + 8. */
FUNCTION(cfa_in_memory,
         ".cfi_startproc\nmov %rsp, %rax\n.cfi_def_cfa %rax, 8\nand $-256, %rsp\npush %rax\n"
         ".cfi_escape 0x0f, 5, 0x77, 0, 0x06, 0x23, 8\nxor %eax, %eax",
         "pop %rsp\n.cfi_def_cfa %rsp, 8\nret\n.cfi_endproc");
FUNCTION(no_rules, "push $1", "pop %rax\nret");
FUNCTION(wrong_offset, ".cfi_startproc\n.cfi_def_cfa_offset -64", "ret\n.cfi_endproc");
FUNCTION(own_caller, ".cfi_startproc\n.cfi_def_cfa_offset 0\n.cfi_same_value %rip",
         "ret\n.cfi_endproc");

int main(void)
{
    unwalkable("no_rules");
    unwalkable("wrong_offset");
    unwalkable("own_caller");
    never("own_caller;own_caller");
    spent("main;cfa_in_rax", repeat_for(90, cfa_in_rax));
    spent("main;cfa_in_memory", repeat_for(90, cfa_in_memory));
    spent("no_rules", repeat_for(90, no_rules));
    spent("wrong_offset", repeat_for(90, wrong_offset));
    spent("own_caller", repeat_for(90, own_caller));
    return finish();
}
