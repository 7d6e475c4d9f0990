/* Starts one of the portable archive's programs, through the loader that the archive carries: see
 * base/own_runtime.h. It is linked statically, so it runs whatever the system has. */
#include "base/companion.h"
#include "base/complain.h"
#include "base/error.h"
#include "base/own_runtime.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifndef SB_LAUNCHED_FILE
#define SB_LAUNCHED_FILE SB_RUNTIME_COMMAND_FILE
#endif

enum { EXIT_CANNOT_RUN = 126 };

static int hide_loader_variables(void)
{
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, "LD_", strlen("LD_")) == 0 &&
            asprintf(entry, SB_RUNTIME_HIDDEN_PREFIX "%s", *entry) < 0)
            return sb_fail_no_memory();
    return 0;
}

static int launch(char *program, int argc, char **argv)
{
    char loader[PATH_MAX + sizeof SB_RUNTIME_LOADER_FILE];
    char **arguments = calloc((size_t)argc + 3, sizeof *arguments);

    if (!arguments)
        return sb_fail_no_memory();
    snprintf(loader, sizeof loader, "%.*s/" SB_RUNTIME_LOADER_FILE,
             (int)(strrchr(program, '/') - program), program);
    arguments[0] = loader;
    arguments[1] = program;
    for (int i = 1; i < argc; i++)
        arguments[i + 1] = argv[i];
    execv(loader, arguments);
    int result = sb_fail(errno, "cannot run %s: %s", loader, strerror(errno));
    free(arguments);
    return result;
}

int main(int argc, char **argv)
{
    char program[PATH_MAX];

    if (sb_companion_path(SB_LAUNCHED_FILE, program) == 0 && hide_loader_variables() == 0)
        launch(program, argc, argv);
    sb_complain("%s", sb_last_error());
    return EXIT_CANNOT_RUN;
}
