/* A forked child has none of its parent's profiles, and can start its own. */
#ifndef SB_LIBRARY_FORKS_H
#define SB_LIBRARY_FORKS_H

/* Pins the library and registers its fork handlers. */
int sb_library_prepare(void);

/* Only the second of those. */
int sb_watch_forks(void);

#endif
