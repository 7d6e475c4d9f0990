/* Embeds Lua 5.4 and profiles a script, whose functions appear between the C frames.
 *
 *     ./lua_host pages.lua && go tool pprof -traces lua_host.pb.gz */
#include "example.h"
#include "lua_unwinder.h"

#include <lauxlib.h>
#include <lualib.h>
#include <stackbeat/profiler.h>

/* each_row(count, visit) calls the script back. */
static int each_row(lua_State *lua)
{
    lua_Integer count = luaL_checkinteger(lua, 1);

    for (lua_Integer row = 1; row <= count; row++) {
        lua_pushvalue(lua, 2);
        lua_pushinteger(lua, row);
        lua_call(lua, 1, 0);
    }
    return 0;
}

static int compress_row(lua_State *lua)
{
    (void)lua;
    work_for_ms(5);
    return 0;
}

static int run_script(lua_State *lua, const char *path)
{
    luaL_openlibs(lua);
    lua_register(lua, "each_row", each_row);
    lua_register(lua, "compress_row", compress_row);
    if (luaL_dofile(lua, path) == LUA_OK)
        return 0;
    fprintf(stderr, "%s\n", lua_tostring(lua, -1));
    return 1;
}

int main(int argc, char **argv)
{
    const struct stackbeat_pprof_options output = { .size = sizeof output,
                                                    .path = "lua_host.pb.gz" };
    struct stackbeat_profiler_options options = { .size = sizeof options, .interval_ns = 4 * MS };
    struct stackbeat_profiler *profiler;
    struct stackbeat_unwinder unwinder;

    if (argc != 2) {
        fprintf(stderr, "usage: %s SCRIPT\n", argv[0]);
        return 2;
    }
    lua_State *lua = luaL_newstate();
    if (!lua || lua_unwinder_create(lua, &unwinder) < 0)
        abort();
    check(stackbeat_pprof_builder_create(&output, &options.builder));
    check(stackbeat_profiler_create(&options, &profiler));
    check(stackbeat_profiler_add_unwinder(profiler, &unwinder));
    check(stackbeat_profiler_start(profiler));

    int status = run_script(lua, argv[1]);
    lua_close(lua);

    check(stackbeat_profiler_stop(profiler));
    check(stackbeat_profiler_wait(profiler));
    stackbeat_profiler_destroy(profiler);
    return status;
}
