#ifndef SB_BASE_STAY_LOADED_H
#define SB_BASE_STAY_LOADED_H

/* Keeps the shared object that holds this code mapped for good, whatever dlclose() is told. Call it
 * before handing out a function pointer that cannot be taken back, such as a signal handler's.
 * Context: takes the loader's lock, so hold no lock that a constructor may want. */
void sb_stay_loaded(void);

#endif
