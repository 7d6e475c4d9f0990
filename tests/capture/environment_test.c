#include "agent/protocol/environment.h"
#include "check.h"

#include <stdlib.h>
#include <string.h>

static const struct sb_preload preload = { "/a/agent.so", "STACKBEAT_RING=1:2",
                                           .filters_entry = "STACKBEAT_FILTERS=1" };

static void the_agent_goes_in_or_out(void **state)
{
    const struct {
        enum sb_program_kind kind;
        char *before[4];
        const char *after;
    } cases[] = {
        { SB_PROGRAM_ENTERABLE, { NULL }, "LD_PRELOAD=/a/agent.so|STACKBEAT_RING=1:2|" },
        { SB_PROGRAM_ENTERABLE,
          { "LD_PRELOAD=x.so y.so", "STACKBEAT_FILTERS=0", "A=1" },
          "A=1|LD_PRELOAD=x.so:y.so:/a/agent.so|STACKBEAT_RING=1:2|" },
        { SB_PROGRAM_STATIC,
          { "STACKBEAT_RING=7:8", "LD_PRELOAD=/a/agent.so:x.so" },
          "STACKBEAT_RING=7:8|LD_PRELOAD=x.so:/a/agent.so|STACKBEAT_FILTERS=1|" },
        { SB_PROGRAM_FOREIGN, { "LD_PRELOAD=/a/agent.so", "A=1" }, "A=1|" },
        { SB_PROGRAM_SETUID,
          { "LD_PRELOAD=/a/agent.so.1:/a/agent.so" },
          "LD_PRELOAD=/a/agent.so.1|" },
        { SB_PROGRAM_SANITIZED,
          { "ASAN_OPTIONS=detect_leaks=0" },
          "LD_PRELOAD=/a/agent.so|STACKBEAT_RING=1:2|"
          "ASAN_OPTIONS=verify_asan_link_order=0:detect_leaks=0|" },
    };

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        void *buffer = malloc(sb_environment_size_bytes(cases[i].before, &preload));
        char joined[256] = "", *end = joined;

        for (char **entry = sb_environment_build(cases[i].before, &preload, cases[i].kind, buffer);
             *entry; entry++)
            end = stpcpy(stpcpy(end, *entry), "|");
        assert_string_equal(joined, cases[i].after);
        free(buffer);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = { cmocka_unit_test(the_agent_goes_in_or_out) };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
