/* Loads the libpython that its first argument names, and runs it with the others. */
#include "burn.h"

#include <dlfcn.h>

FRAME static int run_scripts(int argc, char **argv)
{
    void *library = dlopen(argv[0], RTLD_NOW | RTLD_GLOBAL);
    int (*run)(int, char **) = library ? dlsym(library, "Py_BytesMain") : NULL;
    volatile int status = run ? run(argc - 1, argv + 1) : 2;

    return status;
}

int main(int argc, char **argv)
{
    volatile int status = run_scripts(argc - 1, argv + 1);

    return status;
}
