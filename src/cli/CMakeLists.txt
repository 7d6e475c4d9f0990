add_subdirectory(generate)

sb_glob_sources(sources *.c options/*.c)
add_executable(stackbeat_command ${sources})
sb_configure(stackbeat_command)
set_target_properties(stackbeat_command PROPERTIES OUTPUT_NAME stackbeat)
target_link_libraries(stackbeat_command PRIVATE sb_record)
install(TARGETS stackbeat_command)
add_dependencies(stackbeat_command stackbeat-agent stackbeat-heap stackbeat-locks stackbeat_manual)
