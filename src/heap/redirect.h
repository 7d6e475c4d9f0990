/* Wraps functions that a loaded library defines, without defining their names ourselves. A program
 * may test whether such a name exists, or bind it in a scope that RTLD_NEXT does not search. */
#ifndef SB_HEAP_REDIRECT_H
#define SB_HEAP_REDIRECT_H

#include <link.h>
#include <stdbool.h>

struct sb_redirect {
    const char *name;
    void *wrapper;
    void *original; /* NULL until a library that defines the name has been redirected */
};

bool sb_library_defines(const struct dl_phdr_info *library, const char *name);

/* Makes the library's symbols lead to the wrappers, for what the loader binds from now on. */
void sb_redirect_symbols(const struct dl_phdr_info *library, struct sb_redirect *redirects,
                         size_t count);

/* Does the same for what `user` has bound already. If it is the library itself, its calls of its
 * own C functions keep going straight there. */
void sb_redirect_bindings(const struct dl_phdr_info *user, const struct sb_redirect *redirects,
                          size_t count);

#endif
