/* Failures are a negative errno plus one sentence, kept per thread, that names cause and cure. */
#ifndef SB_BASE_ERROR_H
#define SB_BASE_ERROR_H

/* Stores the sentence and returns -error. The arguments may include sb_last_error().
 * Context: never a signal handler. */
int sb_fail(int error, const char *format, ...) __attribute__((format(printf, 2, 3)));

int sb_fail_no_memory(void);

/* Returns -EINVAL, with a sentence that says that `what` is NULL. */
int sb_fail_null(const char *what);

/* The sentence of this thread's latest failure; empty if there was none. */
const char *sb_last_error(void);

#endif
