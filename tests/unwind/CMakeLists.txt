add_library(unwind_test_support STATIC made_up.c)
sb_configure(unwind_test_support)
target_link_libraries(unwind_test_support PUBLIC sb_unwind PkgConfig::CMOCKA Threads::Threads
                                                 ${CMAKE_DL_LIBS})
sb_add_unit_tests(unwind_test_support)

foreach(function malloc calloc reallocarray aligned_alloc)
  target_link_options(unwind_live_test PRIVATE LINKER:--wrap=${function})
endforeach()

target_compile_definitions(unwind_identity_test
                           PRIVATE PLUGIN_FOLDER="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
foreach(letter a b)
  foreach(build_id sha1 none)
    set(plugin unwind_plugin_${letter}_${build_id})
    add_library(${plugin} MODULE programs/plugin.c)
    target_compile_definitions(${plugin} PRIVATE PLUGIN_FUNCTION=plugin_${letter})
    target_link_options(${plugin} PRIVATE LINKER:--build-id=${build_id})
    add_dependencies(unwind_identity_test ${plugin})
  endforeach()
endforeach()

foreach(tool single_step decode)
  add_executable(unwind_${tool} ${tool}.c)
  sb_configure(unwind_${tool})
  target_link_libraries(unwind_${tool} PRIVATE sb_unwind)
endforeach()
if(NOT CMAKE_CROSSCOMPILING)
  pkg_check_modules(LIBUNWIND REQUIRED IMPORTED_TARGET libunwind-ptrace libunwind-generic)
  target_compile_definitions(unwind_single_step PRIVATE HAVE_LIBUNWIND)
  target_link_libraries(unwind_single_step PRIVATE PkgConfig::LIBUNWIND)

  # For bench/suites/walking.py.
  add_library(walk_race MODULE ${PROJECT_SOURCE_DIR}/bench/programs/walk_race.c)
  sb_configure(walk_race)
  target_link_libraries(walk_race PRIVATE sb_unwind unwind)
endif()
