/* The kernel lets only a process with one thread enter some namespaces. Where the others are all
 * the library's, they step aside for the call. */
#ifndef SB_LIBRARY_SHARED_NAMESPACES_H
#define SB_LIBRARY_SHARED_NAMESPACES_H

#include <stdbool.h>

/* Makes the call if it is unshare() or setns(), and returns whether it was. */
bool sb_namespace_call(long number, const long arguments[5], long *out);

#endif
