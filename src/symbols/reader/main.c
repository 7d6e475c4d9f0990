/* stackbeat-names: the process that reads debug files for the stackbeat command. */
#include "symbols/reader/memory.h"
#include "symbols/reader/module_files.h"

#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_OPEN_MODULES = 256, KEY_BYTES = SB_BUILD_ID_TEXT_BYTES };

struct open_module {
    char key[KEY_BYTES];
    uint64_t last_use;
    struct sb_module_files *files;
};

/* Returns false at the end of the requests. `*descriptor` is -1 if none came. */
static bool receive_request(struct sb_request *request, int *descriptor)
{
    union sb_descriptor_message control;
    struct iovec part = { request, sizeof *request };
    struct msghdr message = {
        .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control
    };
    ssize_t size = recvmsg(SB_READER_REQUEST_FD, &message, 0);

    if (size <= 0 || (size_t)size != sb_request_bytes(request->place_count))
        return false;
    *descriptor = -1;
    if (CMSG_FIRSTHDR(&message))
        memcpy(descriptor, CMSG_DATA(&control.header), sizeof *descriptor);
    return true;
}

/* A module is known by its build id or, without one, by the state of its file. */
static void make_key(const char *build_id, int descriptor, char key[KEY_BYTES])
{
    struct stat status;

    if (build_id[0] || fstat(descriptor, &status) < 0)
        snprintf(key, KEY_BYTES, "%s", build_id);
    else
        snprintf(key, KEY_BYTES, "%ju:%ju:%jd.%ld", (uintmax_t)status.st_dev,
                 (uintmax_t)status.st_ino, (intmax_t)status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

/* The module with this key, or else the slot that has gone unused for longest, emptied. */
static struct open_module *find_slot(const char *key)
{
    static struct open_module modules[MAX_OPEN_MODULES];
    static uint64_t uses;
    struct open_module *slot = modules;

    for (struct open_module *module = modules; module < modules + MAX_OPEN_MODULES; module++) {
        if (module->files && !strcmp(module->key, key)) {
            module->last_use = ++uses;
            return module;
        }
        if (module->last_use < slot->last_use)
            slot = module;
    }
    if (slot->files)
        sb_module_files_destroy(slot->files);
    *slot = (struct open_module){ .last_use = ++uses };
    strcpy(slot->key, key);
    return slot;
}

static struct sb_module_files *find_module(const struct sb_search_options *options,
                                           const struct sb_request *request, int descriptor)
{
    struct sb_elf_file *binary = NULL;
    char key[KEY_BYTES];

    make_key(request->build_id, descriptor, key);

    struct open_module *slot = find_slot(key);

    if (slot->files)
        return slot->files;
    sb_elf_file_from_descriptor(descriptor, request->path, &binary);
    /* The file may have been overwritten since it was opened. */
    if (binary && request->build_id[0] && !sb_same_build(binary->build_id, request->build_id)) {
        sb_elf_file_close(binary);
        binary = NULL;
    }
    return slot->files = sb_module_files_create(options, request, binary);
}

int main(int argc, char **argv)
{
    static struct sb_request request;
    struct sb_answer answer = { 0 };
    int descriptor;

    if (argc < 2 || isatty(SB_READER_MESSAGE_FD)) {
        fputs("This program is a part of stackbeat, which starts it.\n", stderr);
        return EXIT_FAILURE;
    }
    const struct sb_search_options options = {
        .folders = argv + 2,
        .debuginfod = strstr(argv[1], SB_READER_DEBUGINFOD),
        .quiet = strstr(argv[1], SB_READER_QUIET),
        .list_files = strstr(argv[1], SB_READER_LIST_FILES),
    };

    /* This process is never in the terminal's foreground, yet shows downloads there. */
    signal(SIGTTOU, SIG_IGN);
    setvbuf(stderr, NULL, _IOLBF, BUFSIZ);
    elf_version(EV_CURRENT);
    sb_say_alive();
    while (receive_request(&request, &descriptor)) {
        struct sb_module_files *module = find_module(&options, &request, descriptor);

        if (descriptor >= 0)
            close(descriptor);
        sb_module_files_answer(module, &request, &answer);
    }
    _exit(EXIT_SUCCESS);
}
