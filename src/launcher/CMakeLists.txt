# Only `make dist` builds these.
function(sb_add_launcher name)
  add_executable(${name}-launcher EXCLUDE_FROM_ALL launcher.c)
  sb_configure(${name}-launcher)
  target_compile_definitions(${name}-launcher PRIVATE SB_LAUNCHED_FILE="${name}.bin")
  target_link_libraries(${name}-launcher PRIVATE sb_base -static)
endfunction()

sb_add_launcher(stackbeat)
sb_add_launcher(stackbeat-names)
