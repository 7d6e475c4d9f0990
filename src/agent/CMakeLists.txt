sb_glob_sources(sources *.c)
add_library(stackbeat-agent MODULE ${sources})
sb_configure(stackbeat-agent)
# Wrappers end in tail calls, which keep them out of the program's stacks, and define functions that
# fortified headers would rename.
target_compile_options(stackbeat-agent PRIVATE -O2 -U_FORTIFY_SOURCE)
# Lazy binding would run the loader inside the signal handler.
target_link_options(stackbeat-agent PRIVATE -Wl,-z,now,-z,nodelete,-z,noseparate-code
                                            -Wl,--as-needed,--exclude-libs,ALL)
target_link_libraries(stackbeat-agent PRIVATE sb_protocol Threads::Threads ${CMAKE_DL_LIBS})
sb_handler_sources(${CMAKE_CURRENT_SOURCE_DIR}/handler.c ${CMAKE_CURRENT_SOURCE_DIR}/messages.c)
install(TARGETS stackbeat-agent LIBRARY DESTINATION lib/stackbeat)
