#include "report/system_code.h"

#include <stddef.h>
#include <string.h>

/* In these lists, an entry is a whole name unless it ends in '*'. */

static const char *const modules[] = {
    "libc.so*",    "libc-2.*",  "libc.musl*",
    "ld-linux*",   "ld-2.*",    "ld-musl*",
    "libm.so*",    "libm-2.*",  "libmvec*",
    "libpthread*", "libdl.so*", "librt.so*",
    "libstdc++*",  "libc++*",   "libgcc_s*",
    "libstd-*",    "libgomp*",  "libomp.so*",
    "[vdso]",      "[kernel*",  "libstackbeat-agent*",
    NULL,
};

static const char *const folders[] = {
    "/usr/include/*",   "/usr/lib/gcc/*", "/usr/lib/llvm-*",     "/rustc/*", "/rust/deps/*",
    "/usr/src/rustc-*", "/usr/lib/go-*",  "/usr/local/go/src/*", NULL,
};

/* What compilers and static linking put into the program itself. */
static const char *const functions[] = {
    "std::*",      "__gnu_cxx::*", "__cxa_*", "runtime.*", "runtime/*", "syscall.*",
    "_start",      "start_thread", "clone",   "clone3",    "__clone*",  "__libc_*",
    "__GI_*",      "_IO_*",        "_dl_*",   "__futex_*", "__lll_*",   "pthread_*",
    "__pthread_*", "___pthread_*", "__rust*", "__rdl_*",   NULL,
};

/* In any other language, these could be the program's own namespaces. */
static const char *const rust_functions[] = {
    "core::*",  "alloc::*",  "hashbrown::*",  "<std::*",
    "<core::*", "<alloc::*", "<hashbrown::*", NULL,
};

static bool is_listed(const char *name, const char *const *list)
{
    for (; *list; list++) {
        size_t length = **list == *name ? strcspn(*list, "*") : 0;

        if (length && !strncmp(name, *list, length) && ((*list)[length] || !name[length]))
            return true;
    }
    return false;
}

static bool ends_in(const char *text, const char *end)
{
    return strlen(text) >= strlen(end) && !strcmp(text + strlen(text) - strlen(end), end);
}

bool sb_is_system_code(const char *function, const char *module, const char *source_file)
{
    /* Clang reaches the C++ library's headers by way of /usr/bin/../lib/gcc and the like. */
    return is_listed(module, modules) || is_listed(function, functions) ||
           is_listed(source_file, folders) || strstr(source_file, "/include/c++/") ||
           ends_in(function, "@plt") ||
           ((!*source_file || ends_in(source_file, ".rs")) && is_listed(function, rust_functions));
}
