pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
find_library(LIBIBERTY iberty REQUIRED)

# Reports need this much of the folder, and no unwinder.
sb_glob_sources(demangle_sources demangle*.c)
add_library(sb_demangle STATIC ${demangle_sources})
sb_configure(sb_demangle)
target_link_libraries(sb_demangle PUBLIC sb_base ${LIBIBERTY})

sb_glob_sources(sources *.c)
list(REMOVE_ITEM sources ${demangle_sources})
add_library(sb_symbols STATIC ${sources})
sb_configure(sb_symbols)
target_link_libraries(sb_symbols PUBLIC sb_demangle sb_model sb_modules PkgConfig::LIBELF)

if(NOT STACKBEAT_COMMAND)
  return()
endif()

sb_glob_sources(sources client/*.c)
add_library(sb_source_names STATIC ${sources})
sb_configure(sb_source_names)
target_link_libraries(sb_source_names PUBLIC sb_symbols sb_capture)

pkg_check_modules(READER_LIBRARIES REQUIRED IMPORTED_TARGET libdw liblzma libzstd)
# Debian 11 has no libdeflate.pc.
find_library(LIBDEFLATE deflate REQUIRED)
sb_glob_sources(sources reader/*.c)
list(FILTER sources EXCLUDE REGEX "/main\\.c$")
add_library(sb_debug_reader STATIC ${sources})
sb_configure(sb_debug_reader)
target_link_libraries(sb_debug_reader PUBLIC sb_symbols PkgConfig::READER_LIBRARIES ${LIBDEFLATE}
                                             Threads::Threads ${CMAKE_DL_LIBS})

add_executable(stackbeat-names reader/main.c)
sb_configure(stackbeat-names)
target_link_libraries(stackbeat-names PRIVATE sb_debug_reader)
add_dependencies(sb_source_names stackbeat-names)
install(TARGETS stackbeat-names DESTINATION lib/stackbeat)
