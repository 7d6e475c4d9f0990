add_library(library_test_support STATIC support.c)
sb_configure(library_test_support)
target_link_libraries(library_test_support PUBLIC sb_library PkgConfig::CMOCKA)
# The tests name frames with dladdr(), and load the plugins from beside themselves.
target_link_options(library_test_support INTERFACE -rdynamic)
target_compile_definitions(library_test_support
                           PUBLIC PLUGIN_FOLDER="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")

foreach(letter a b)
  add_library(library_plugin_${letter} MODULE plugin.c)
  target_compile_definitions(library_plugin_${letter} PRIVATE PLUGIN_LETTER='${letter}')
  add_dependencies(library_test_support library_plugin_${letter})
endforeach()

sb_add_unit_tests(library_test_support)
foreach(function malloc calloc realloc strdup asprintf mmap pthread_create)
  target_link_options(library_allocation_test PRIVATE LINKER:--wrap=${function})
endforeach()

# Those that are worth running under ThreadSanitizer: ctest -L threads.
add_custom_target(library_thread_tests)
foreach(name executor items lifecycle metadata thread_profiler unwinder)
  add_dependencies(library_thread_tests library_${name}_test)
  set_property(TEST library/${name}_test APPEND PROPERTY LABELS threads)
endforeach()
