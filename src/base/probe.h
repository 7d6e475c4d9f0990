#ifndef SB_BASE_PROBE_H
#define SB_BASE_PROBE_H

/* Runs `attempt`, which returns 0 or a negative errno, where a seccomp filter that kills for its
 * system calls can do no harm: under a filter, in a child process. Being killed gives -EPERM.
 * `attempt` must be async-signal-safe. For the command only. */
int sb_probe(int (*attempt)(void));

#endif
