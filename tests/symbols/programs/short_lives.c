/* Usage: short_lives COUNT FOLDER
 * Makes COUNT executables from its own, each with another build id and another name for its busy
 * function, and runs and deletes each. Then it prints "done" and waits for a file FOLDER/end. */
#include "burn.h"

#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

FRAME void life_xxxxx(void)
{
    burn_ms(9);
}

static char image[1 << 20];

/* Returns the first byte after `mark`, at or after `from`. */
static char *after(char *from, const void *mark, size_t size)
{
    char *found = memmem(from, (size_t)(image + sizeof image - from), mark, size);

    return found ? found + size : NULL;
}

static void personalize(int number)
{
    const Elf64_Nhdr note = { sizeof "GNU", 20, NT_GNU_BUILD_ID };
    char digits[16];

    memcpy(after(image, &note, sizeof note) + sizeof "GNU", &number, sizeof number);
    snprintf(digits, sizeof digits, "%05d", number);
    for (char *name = image; (name = after(name, "life_", 5));)
        if (strspn(name, "x0123456789") == 5)
            memcpy(name, digits, 5);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        life_xxxxx();
        return 0;
    }
    ssize_t size = read(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), image, sizeof image);
    char path[32];
    int status;

    if (size <= 0 || chdir(argv[2]) != 0)
        return 1;
    /* Each file outlives its process by a few others, so that it is there when it is looked for. */
    for (int number = 0, count = atoi(argv[1]); number < count + 100; number++) {
        snprintf(path, sizeof path, "./run_%05d", number - 100);
        unlink(path);
        if (number >= count) {
            usleep(5000);
            continue;
        }
        snprintf(path, sizeof path, "./run_%05d", number);
        personalize(number);

        int file = open(path, O_WRONLY | O_CREAT, 0755);

        if (write(file, image, (size_t)size) != size || close(file) != 0)
            return 1;
        if (fork() == 0)
            _exit(execl(path, path, NULL));
        if (wait(&status) < 0 || status != 0)
            return 1;
    }
    puts("done");
    fflush(stdout);
    while (access("end", F_OK) != 0)
        usleep(10000);
    return 0;
}
