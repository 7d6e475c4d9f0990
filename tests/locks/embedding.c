/* Usage: embedding profile|windows|refused SCENE... */
#define MAIN play_scene
#include "scenes.c" /* NOLINT(bugprone-suspicious-include): the same scenes, another main */

#include <errno.h>
#include <stackbeat/always_on.h>
#include <stackbeat/heap.h>
#include <stackbeat/locks.h>

#define CHECK(condition) \
    ((condition) || (fprintf(stderr, "%s: %s\n", #condition, stackbeat_last_error()), exit(1), 0))

int main(int count, char **words)
{
    const struct stackbeat_always_on_options options = { .size = sizeof options,
                                                         .window_ns = 100000000 };

    if (strcmp(words[1], "refused") == 0)
        return stackbeat_locks_start() != -ENOTSUP || puts(stackbeat_last_error()) < 0;
    CHECK(stackbeat_locks_stop() == -EINVAL);
    CHECK(stackbeat_locks_start() == 0 && stackbeat_locks_stop() == 0);
    CHECK(stackbeat_locks_start() == 0);
    CHECK(stackbeat_locks_start() == -EALREADY);
    stackbeat_heap_start(0);
    if (strcmp(words[1], "windows") == 0) {
        CHECK(stackbeat_always_on_start("spool", &options) == 0);
        play_scene(count - 1, words + 1);
        CHECK(stackbeat_always_on_stop() == 0);
    } else {
        CHECK(stackbeat_start("own.pb.gz") == 0);
        play_scene(count - 1, words + 1);
        CHECK(stackbeat_stop() == 0);
    }
    CHECK(stackbeat_locks_stop() == 0);
    return 0;
}
