/* Installs a crash reporter, which must fire once: for the real fault, with its context. */
#include "plugin.h"

static char *volatile bad_address;

static void report_crash(int number, siginfo_t *info, void *context)
{
    (void)context;
    CHECK(bad_address && number == SIGSEGV && info->si_addr == bad_address);
    finish();
    exit(99);
}

static void reload(void)
{
    struct plugin plugin = load_plugin("./plugin_a.so");

    plugin.work(0.2);
    dlclose(plugin.handle);
}

int main(void)
{
    handle(SIGSEGV, report_crash, 0);
    handle(SIGBUS, report_crash, 0);
    repeat_for(sized(100, 2000), reload);
    spent("main;hot", hot(150));
    bad_address = (char *)24;
    *bad_address = 1;
    return 0;
}
