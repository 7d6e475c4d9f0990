/* A SIGSEGV handler works on an alternate stack that has no room for a second signal frame. */
#include "host.h"

#include <alloca.h>

enum { ALTERNATE_BYTES = 20480, SPARE_BYTES = 768 };

static char *page;
static double used_ms;

FRAME static void on_fault(int number, siginfo_t *info, void *context)
{
    char *stack_low = ((ucontext_t *)context)->uc_stack.ss_sp;
    volatile char *filler = alloca((char *)__builtin_frame_address(0) - stack_low - SPARE_BYTES);

    filler[0] = (char)number;
    CHECK(info->si_addr == page);
    used_ms = hot(5);
    CHECK(mprotect(page, 1, PROT_READ | PROT_WRITE) == 0);
}

int main(void)
{
    page = guarded_stack(1);
    use_alternate_stack(ALTERNATE_BYTES);
    handle(SIGSEGV, on_fault, SA_ONSTACK);
    for (int i = 0; i < sized(60, 1000); i++) {
        CHECK(mprotect(page, 1, PROT_NONE) == 0);
        *(volatile char *)page = 1;
        __asm__ volatile("" ::: "memory");
        spent("on_fault;hot", used_ms);
    }
    return finish();
}
