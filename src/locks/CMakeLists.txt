sb_glob_sources(sources *.c)
add_library(stackbeat-locks SHARED ${sources})
sb_configure(stackbeat-locks)
sb_configure_wrappers(stackbeat-locks)
# Allocators take locks, so as for the heap's wrappers: no sanitizer, and no lazy binding.
target_compile_options(stackbeat-locks PRIVATE -fno-builtin -fno-sanitize=all -fno-plt
                                              -falign-functions=64)
target_link_options(stackbeat-locks PRIVATE -Wl,-z,now,-z,nodelete,-z,noseparate-code,--as-needed
                    -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/versions.map)
target_link_libraries(stackbeat-locks PRIVATE sb_capture Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(stackbeat-locks PROPERTIES SOVERSION 0)
