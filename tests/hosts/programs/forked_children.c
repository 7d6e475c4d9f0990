/* Forks brief children without exec, while another thread is being sampled. */
#include "host.h"

FRAME static void *parent_work(void *unused)
{
    spent("parent_work;hot", hot(sized(150, 3000)));
    return unused;
}

FRAME static void child_work(void)
{
    child_spent("main;child_work;hot", hot(about(0.6)));
}

int main(void)
{
    pthread_t thread = start_thread(parent_work, NULL);

    for (int i = 0; i < sized(500, 5000); i++) {
        pid_t child = checked_fork();

        if (child == 0) {
            child_work();
            (i % 2 ? exit : _exit)(0);
        }
        await_success(child);
    }
    join(thread);
    return finish();
}
