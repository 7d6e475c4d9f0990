if(NOT TARGET sb_source_names)
  return()
endif()
sb_add_unit_tests(sb_source_names sb_engine)

# The symbolizer looks for its reader beside the running program.
file(CREATE_LINK ${PROJECT_BINARY_DIR}/stackbeat-names
     ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/stackbeat-names SYMBOLIC)
target_compile_options(symbols_symbolizer_test PRIVATE -g)
