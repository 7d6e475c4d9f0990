/* Two calls give a CPU profile of every thread, and a third labels it.
 *
 *     ./quick_start && go tool pprof -top -tagfocus=tenant=blue quick_start.pb.gz */
#include "example.h"

#include <pthread.h>

static void *serve(void *tenant)
{
    check(stackbeat_label_set("tenant", tenant));
    work_for_ms(300);
    return NULL;
}

int main(void)
{
    pthread_t thread;

    check(stackbeat_start("quick_start.pb.gz"));
    if (pthread_create(&thread, NULL, serve, "blue") != 0)
        return 1;
    serve("green");
    pthread_join(thread, NULL);
    check(stackbeat_stop());
    return 0;
}
