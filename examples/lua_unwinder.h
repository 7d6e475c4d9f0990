/* An auxiliary unwinder that shows the functions of Lua 5.4 scripts among the C frames. */
#ifndef LUA_UNWINDER_H
#define LUA_UNWINDER_H

#include <lua.h>
#include <stackbeat/unwinder.h>

/* Fills in an unwinder for `lua` and its coroutines, which must run on the calling thread. It takes
 * the state's hook and extra space. Close the state before you stop the profiler.
 * Returns 0 or -ENOMEM. */
int lua_unwinder_create(lua_State *lua, struct stackbeat_unwinder *out);

#endif
