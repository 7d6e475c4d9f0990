/* Recognises the files of other tools, so that none is misread and the refusal says what to do. */
#ifndef SB_MODEL_FOREIGN_H
#define SB_MODEL_FOREIGN_H

#include <stddef.h>

/* Failure: -EINVAL, if the bytes are in a form that could pass for pprof or folded text. */
int sb_refuse_lookalike(const void *bytes, size_t size);

/* For bytes that failed to decode with `error`: gives it a better sentence if their form is known.
 * Returns `error`. */
int sb_explain_foreign(const void *bytes, size_t size, int error);

#endif
