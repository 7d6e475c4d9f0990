#include "capture/agent_link.h"

#include <dlfcn.h>
#include <stdlib.h>

static void *find(const char *name)
{
    void *found = dlsym(RTLD_DEFAULT, name);

    /* Or the program would find this error and take it for its own. */
    if (!found)
        dlerror();
    return found;
}

const struct sb_agent_link *sb_agent_link(void)
{
    static const struct sb_agent_link *_Atomic link;
    static atomic_bool is_sought;

    if (!is_sought) {
        sb_agent_link_function *get = (sb_agent_link_function *)find(SB_AGENT_LINK_SYMBOL);

        link = get ? get() : NULL;
        is_sought = true;
    }
    return link;
}

void sb_agent_link_carry_labels(sb_labels_writer *write, const void *tables)
{
    sb_carry_labels_function *carry = (sb_carry_labels_function *)find(SB_CARRY_LABELS_SYMBOL);

    if (carry)
        carry(write);
    if (sb_agent_link())
        sb_agent_link()->publish_labels(tables);
}

bool sb_is_under_record(void)
{
    return sb_agent_link() || getenv(SB_RING_VARIABLE);
}
