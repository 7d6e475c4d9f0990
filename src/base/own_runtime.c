#include "base/own_runtime.h"

#include "base/array.h"
#include "base/companion.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <nss.h>
#endif

bool sb_runtime_is_own(void)
{
    return strcmp(program_invocation_short_name, SB_RUNTIME_COMMAND_FILE) == 0;
}

void sb_runtime_enter(void)
{
    const size_t prefix_bytes = strlen(SB_RUNTIME_HIDDEN_PREFIX);

    if (!sb_runtime_is_own())
        return;
    for (char **entry = environ; *entry; entry++)
        if (strncmp(*entry, SB_RUNTIME_HIDDEN_PREFIX, prefix_bytes) == 0)
            *entry += prefix_bytes;
#ifdef __GLIBC__
    /* These services are part of libc. The others are built for the system's release of it. */
    __nss_configure_lookup("hosts", "files dns");
    __nss_configure_lookup("passwd", "files");
#endif
}

const char *sb_runtime_certificates(char buffer[PATH_MAX])
{
    static const char *const system_files[] = {
        "/etc/ssl/certs/ca-certificates.crt", /* Debian, Alpine, Arch */
        "/etc/pki/tls/certs/ca-bundle.crt",   /* Red Hat */
        "/etc/ssl/ca-bundle.pem",             /* SUSE */
        "/etc/ssl/cert.pem",
    };

    if (!sb_runtime_is_own())
        return NULL;
    for (size_t i = 0; i < SB_COUNT_OF(system_files); i++)
        if (access(system_files[i], F_OK) == 0)
            return system_files[i];
    return sb_companion_path("ca-certificates.crt", buffer) == 0 ? buffer : NULL;
}
