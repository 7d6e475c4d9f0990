#include "base/descriptors.h"

#include "base/array.h"
#include "base/kernel.h"

#include <sys/syscall.h>
#include <unistd.h>

void sb_keep_only_as_input(int descriptor)
{
    dup2(descriptor, STDIN_FILENO);
    if (syscall(SYS_close_range, STDOUT_FILENO, ~0U, 0) == 0)
        return;
    for (long other = SB_MIN(sysconf(_SC_OPEN_MAX), 65536); other > STDIN_FILENO; other--)
        close((int)other);
}
