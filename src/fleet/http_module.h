#ifndef SB_FLEET_HTTP_MODULE_H
#define SB_FLEET_HTTP_MODULE_H

/* Loads one of the modules installed with the command, for good, and returns its interface.
 * Failure: NULL, with the reason in sb_last_error(). */
const void *sb_http_module_load(const char *file);

#endif
