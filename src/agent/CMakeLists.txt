sb_glob_sources(sources *.c)
add_library(stackbeat-agent MODULE ${sources})
sb_configure(stackbeat-agent)
sb_configure_wrappers(stackbeat-agent)
# Lazy binding would run the loader inside the signal handler.
target_link_options(stackbeat-agent PRIVATE -Wl,-z,now,-z,nodelete,-z,noseparate-code,--as-needed)
target_link_libraries(stackbeat-agent PRIVATE -Wl,--whole-archive sb_wrappers -Wl,--no-whole-archive
                                              sb_protocol)
install(TARGETS stackbeat-agent LIBRARY DESTINATION lib/stackbeat)
