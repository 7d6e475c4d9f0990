/* An allocator inside an executable is called directly, so no wrapper sees its blocks. */
#ifndef SB_ENGINE_OWN_ALLOCATOR_H
#define SB_ENGINE_OWN_ALLOCATOR_H

#include "model/profile.h"
#include "modules/module.h"

/* If the executable has one, adds a comment that names it to the profile. */
int sb_note_own_allocator(struct sb_module *executable, struct sb_profile *profile);

#endif
