/* Start-up milestones: each sample says how far the process had come.
 *
 *     ./milestones && go tool pprof -tags milestones.pb.gz */
#include "example.h"

#include <stackbeat/metadata.h>

static const struct stackbeat_metadata *milestone;

/* The scope is the process, so this labels the samples of every thread. */
static void reach(const char *name)
{
    check(stackbeat_metadata_set_text(milestone, STACKBEAT_NO_KEY, name));
}

static void read_configuration(void)
{
    work_for_ms(80);
}

static void warm_caches(void)
{
    work_for_ms(160);
}

static void serve_first_request(void)
{
    work_for_ms(60);
}

int main(void)
{
    check(stackbeat_metadata_register("milestone", STACKBEAT_SCOPE_PROCESS, &milestone));
    reach("launched");
    check(stackbeat_start("milestones.pb.gz"));
    read_configuration();
    reach("configured");
    warm_caches();
    reach("ready");
    serve_first_request();
    check(stackbeat_stop());
    return 0;
}
