/* Each fork takes several sampling periods, so a signal that restarts it would never let it end. */
#include "host.h"

FRAME static void make_children(void)
{
    pid_t child = checked_fork();

    if (child == 0)
        _exit(0);
    await_success(child);
    CHECK(system("exit 3") == 3 << 8);

    FILE *output = popen("echo x", "r");

    CHECK(output && fgetc(output) == 'x' && fgetc(output) == '\n' && pclose(output) == 0);
}

int main(void)
{
    size_t bytes = (size_t)sized(256, 2048) << 20;
    char *memory = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    CHECK(memory != MAP_FAILED);
    madvise(memory, bytes, MADV_NOHUGEPAGE);
    for (size_t i = 0; i < bytes; i += 4096)
        memory[i] = 1;
    for (int i = 0; i < sized(8, 50); i++)
        make_children();
    munmap(memory, bytes);
    spent("main;hot", hot(100));
    return finish();
}
