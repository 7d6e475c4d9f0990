set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)
pkg_check_modules(LIBUV REQUIRED IMPORTED_TARGET libuv)
pkg_check_modules(LUA REQUIRED lua5.4)
find_library(LUA_ARCHIVE liblua5.4.a REQUIRED)

function(add_example name)
  add_executable(${name} ${name}.c ${ARGN})
  sb_configure(${name})
  # Keeps the examples' small functions in their profiles.
  target_compile_options(${name} PRIVATE -fno-inline -fno-optimize-sibling-calls)
  target_link_libraries(${name} PRIVATE stackbeat Threads::Threads)
endfunction()

add_example(quick_start)
add_example(milestones)
add_example(slow_requests)

add_example(libuv_loop)
target_link_libraries(libuv_loop PRIVATE PkgConfig::LIBUV)

add_example(lua_host lua_unwinder.c)
target_include_directories(lua_host PRIVATE ${LUA_INCLUDE_DIRS})
target_link_libraries(lua_host PRIVATE ${LUA_ARCHIVE} m ${CMAKE_DL_LIBS})
