/* Keeps starting threads and processes and loading a library: soak SECONDS */
#include "../hosts/programs/plugin.h"

static double end_ms;

static void *brief(void *unused)
{
    hot(6);
    return unused;
}

static void *steady(void *unused)
{
    while (clock_ms(CLOCK_MONOTONIC) < end_ms)
        hot(10);
    return unused;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    end_ms = clock_ms(CLOCK_MONOTONIC) + 1e3 * atoi(argv[1]);
    SAY("%d started\n", getpid());

    pthread_t thread = start_thread(steady, NULL);

    while (clock_ms(CLOCK_MONOTONIC) < end_ms) {
        struct plugin plugin = load_plugin("./plugin.so");

        plugin.work(20);
        CHECK(dlclose(plugin.handle) == 0);
        run_threads(3, brief);
        CHECK(system("exit 0") == 0);
        usleep(50000);
    }
    join(thread);
    return finish();
}
