/* Works, then ends without warning: sudden_death _exit | abort | fault | SIGNAL_NUMBER */
#include "host.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2 && setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 }) == 0);
    spent("main;hot", hot(sized(150, 2000)));
    save_profile();
    finish();
    if (!strcmp(argv[1], "_exit"))
        _exit(7);
    if (!strcmp(argv[1], "abort"))
        abort();
    if (!strcmp(argv[1], "fault"))
        guarded_stack(1)[-1] = 1;
    raise(atoi(argv[1]));
    return 0;
}
