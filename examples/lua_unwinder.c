/* Lua's own list of calls cannot be read from a signal handler, which may interrupt the interpreter
 * as it moves its stack. So a hook keeps a shadow list that is always whole, and a capture copies
 * it. Each call notes how deep the C stack was, which tells the walk which of the interpreter's
 * frames runs it. */
#include "lua_unwinder.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The interpreter's main loop. Only Lua's static library lets a program name it. */
extern void luaV_execute(lua_State *lua, struct CallInfo *call);

enum { MAX_CALLS = 200 };

struct call {
    const struct CallInfo *identity;
    uintptr_t c_stack; /* an address just below the frame of the main loop */
    int line;          /* where the function is defined; -1 for one written in C */
    char name[28], file[32];
};

struct shadow {
    int32_t thread;
    _Atomic size_t count;
    struct call calls[MAX_CALLS]; /* outermost first */
};

/* ---- In the interpreter ---- */

/* Returns how many calls there are up to and including this one, or 0 if it is not listed. */
static size_t depth_of(const struct shadow *shadow, const struct CallInfo *identity)
{
    size_t depth = shadow->count;

    while (depth > 0 && shadow->calls[depth - 1].identity != identity)
        depth--;
    return depth;
}

static void push(struct shadow *shadow, lua_State *lua, lua_Debug *event)
{
    struct call *call = &shadow->calls[shadow->count];

    lua_getinfo(lua, "Sn", event);
    const char *slash = strrchr(event->short_src, '/');
    *call = (struct call){ event->i_ci, (uintptr_t)(event + 1), event->linedefined, "", "" };
    memccpy(call->name, event->name ? event->name : "?", '\0', sizeof call->name - 1);
    memccpy(call->file, slash ? slash + 1 : event->short_src, '\0', sizeof call->file - 1);
    /* The call is complete before a handler can count it. */
    shadow->count++;
}

static void follow_call(lua_State *lua, lua_Debug *event)
{
    struct shadow *shadow = *(struct shadow **)lua_getextraspace(lua);
    size_t depth = depth_of(shadow, event->i_ci);

    /* Errors and yields leave calls without returning from them. Those go when an outer call
     * returns, or when their record is used again, as it also is by a tail call. */
    if (depth > 0)
        shadow->count = depth - 1;
    if (event->event != LUA_HOOKRET && shadow->count < MAX_CALLS)
        push(shadow, lua, event);
}

/* ---- In the signal handler ---- */

static size_t capture(void *context, int32_t thread, void *buffer, size_t room)
{
    const struct shadow *shadow = context;
    size_t size_bytes = shadow->count * sizeof(struct call);

    if (thread != shadow->thread || size_bytes > room)
        return 0;
    memcpy(buffer, shadow->calls, size_bytes);
    return size_bytes;
}

/* ---- In the walk ---- */

/* Returns the index of the innermost frame of the main loop above `c_stack`, or 0. */
static size_t find_main_loop(struct stackbeat_walk *walk, uintptr_t c_stack)
{
    struct stackbeat_frame frame;

    for (size_t index = 0; stackbeat_walk_frame(walk, index, &frame); index++)
        if (frame.stack_pointer >= c_stack &&
            stackbeat_walk_function(walk, index) == (uintptr_t)luaV_execute)
            return index;
    return 0;
}

/* Each frame goes right inside the main loop's, so going from the innermost call keeps the order.
 */
static void insert_calls(void *context, struct stackbeat_walk *walk)
{
    const void *captured;
    size_t count = stackbeat_walk_captured(walk, &captured) / sizeof(struct call);
    char name[96];

    (void)context;
    while (count-- > 0) {
        const struct call *call = (const struct call *)captured + count;

        if (call->line < 0)
            continue;
        if (call->line == 0)
            snprintf(name, sizeof name, "main chunk (%s)", call->file);
        else
            snprintf(name, sizeof name, "%s (%s:%d)", call->name, call->file, call->line);
        stackbeat_walk_insert_frame(walk, find_main_loop(walk, call->c_stack), name);
    }
}

int lua_unwinder_create(lua_State *lua, struct stackbeat_unwinder *out)
{
    struct shadow *shadow = calloc(1, sizeof *shadow);

    if (!shadow)
        return -ENOMEM;
    shadow->thread = stackbeat_thread_id();
    *(struct shadow **)lua_getextraspace(lua) = shadow;
    lua_sethook(lua, follow_call, LUA_MASKCALL | LUA_MASKRET, 0);
    *out = (struct stackbeat_unwinder){
        .size = sizeof *out,
        .context = shadow,
        .capture = capture,
        .end_walk = insert_calls,
        .destroy = free,
    };
    return 0;
}
