/* Shuts itself in: no new descriptors, little address space and, as root, an empty root folder. */
#include "host.h"

#include <sys/stat.h>

FRAME static void *worker(void *unused)
{
    spent("worker;hot", hot(150));
    return unused;
}

int main(void)
{
    spent("main;hot", hot(50));
    save_profile();
    CHECK(mkdir("empty", 0555) == 0);
    if (geteuid() == 0)
        CHECK(chroot("empty") == 0 && chdir("/") == 0);
    CHECK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, 0 }) == 0);
    CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){ 256 << 20, 256 << 20 }) == 0);
    run_threads(1, worker);
    spent("main;hot", hot(100));
    return finish();
}
