pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
find_library(LIBIBERTY iberty REQUIRED)

sb_add_part(sb_symbols sb_profile sb_unwind sb_base PkgConfig::LIBELF ${LIBIBERTY})

if(NOT STACKBEAT_COMMAND)
  return()
endif()

sb_glob_sources(sources source/*.c)
add_library(sb_source_names STATIC ${sources})
sb_configure(sb_source_names)
target_link_libraries(sb_source_names PUBLIC sb_symbols sb_capture)

pkg_check_modules(READER_LIBRARIES REQUIRED IMPORTED_TARGET libdw libdeflate liblzma libzstd)
sb_glob_sources(sources reader/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(sb_debug_reader STATIC ${sources})
sb_configure(sb_debug_reader)
target_link_libraries(sb_debug_reader PUBLIC sb_symbols PkgConfig::READER_LIBRARIES
                                             Threads::Threads ${CMAKE_DL_LIBS})

add_executable(stackbeat-names reader/main.c)
sb_configure(stackbeat-names)
target_link_libraries(stackbeat-names PRIVATE sb_debug_reader)
add_dependencies(sb_source_names stackbeat-names)
install(TARGETS stackbeat-names DESTINATION lib/stackbeat)
