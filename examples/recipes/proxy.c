/* Serves requests with large buffers, which it frees, and forgets a small one on an error path. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { HEADER_BYTES = 4096, BODY_BYTES = 65536 };

static char *filled(size_t bytes, int request)
{
    char *buffer = malloc(bytes);

    if (!buffer)
        abort();
    memset(buffer, 'a' + request % 26, bytes - 1);
    buffer[bytes - 1] = '\0';
    return buffer;
}

static char *read_header(int request)
{
    return filled(HEADER_BYTES, request);
}

static char *read_body(int request)
{
    return filled(BODY_BYTES, request);
}

static size_t serve(int request)
{
    char *header = read_header(request);

    if (header[0] > 'u')
        return 0; /* NOLINT(clang-analyzer-unix.Malloc): the leak to be found */

    char *body = read_body(request);
    size_t bytes = strlen(header) + strlen(body);
    free(body);
    free(header);
    return bytes;
}

int main(void)
{
    size_t bytes = 0;

    for (int request = 0; request < 50000; request++)
        bytes += serve(request);
    return bytes == 0;
}
