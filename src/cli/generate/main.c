#include "cli/generate/generate.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    const char *kind = argc == 2 ? argv[1] : "";

    if (strcmp(kind, "manual") == 0) {
        sb_generate_manual();
    } else if (strcmp(kind, "bash") == 0) {
        sb_generate_bash_completion();
    } else if (strcmp(kind, "zsh") == 0) {
        sb_generate_zsh_completion();
    } else {
        fputs("usage: generate manual|bash|zsh\n", stderr);
        return 2;
    }
    if (fflush(stdout) != 0 || ferror(stdout) || ferror(stdin)) {
        perror("generate");
        return 1;
    }
    return 0;
}
