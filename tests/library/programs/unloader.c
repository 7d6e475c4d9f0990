/* Loads the library that its argument names, uses it, and closes it while it is still in use. */
#include "burn.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>

static void *use_and_close(void *path)
{
    void *library = dlopen(path, RTLD_NOW);
    int (*start)(const char *) = dlsym(library, "stackbeat_start");
    int (*label_set)(const char *, const char *) = dlsym(library, "stackbeat_label_set");

    if (!library || label_set("thread has", "a destructor") != 0 || start("profile.pb.gz") != 0)
        abort();
    dlclose(library);
    return NULL;
}

FRAME static void in_parent(void)
{
    burn_ms(100);
}

int main(int argc, char **argv)
{
    pthread_t thread;

    dlclose(dlopen(argv[argc - 1], RTLD_NOW));
    if (dlopen(argv[argc - 1], RTLD_NOW | RTLD_NOLOAD))
        abort(); /* a library that was never used must unload */
    pthread_create(&thread, NULL, use_and_close, argv[argc - 1]);
    pthread_join(thread, NULL);
    in_parent();
    return 0;
}
