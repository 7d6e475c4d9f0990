#include "base/stay_loaded.h"

#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/auxv.h>

/* The linker defines it as the ELF header of the object that is being linked. */
extern const ElfW(Ehdr) __ehdr_start; // NOLINT(*-reserved-identifier)

void sb_stay_loaded(void)
{
    static atomic_bool done;
    Dl_info self;

    if (done)
        return;
    bool is_executable = (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR);
    if (!is_executable && dladdr(&done, &self))
        dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
    done = true;
}
