# The libraries that users link, and how they are installed and packaged.

function(sb_publish target)
  add_library(stackbeat::${target} ALIAS ${target})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME stackbeat LINKER_LANGUAGE C
                                             ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
endfunction()

# The static library is one object file. It holds the parts and the helper libraries that
# Debian ships only as archives, and has no global symbol but stackbeat_*. So a program can link
# its own copy of any of those helpers. Common symbols stay global unless -d gives them space.
set(object ${CMAKE_CURRENT_BINARY_DIR}/stackbeat.o)
set(parts sb_engine sb_python sb_labels sb_symbols sb_demangle sb_spool sb_model sb_unwind sb_modules sb_capture sb_base)
list(TRANSFORM parts REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE part_files)
add_custom_command(
  OUTPUT ${object}
  COMMAND ${CMAKE_LINKER} -r -d -o ${object}
          --whole-archive $<TARGET_FILE:sb_library> $<TARGET_FILE:sb_labels> --no-whole-archive
          --start-group ${part_files} ${LIBIBERTY} ${NANOPB_LIBRARY} --end-group
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=stackbeat_* ${object}
  DEPENDS sb_library ${parts}
  VERBATIM)
add_custom_target(stackbeat_object DEPENDS ${object})

# The shared library also has the wrappers of libc's functions.
add_library(stackbeat SHARED $<TARGET_OBJECTS:sb_library_embedder>)
sb_publish(stackbeat)
sb_configure(stackbeat)
target_link_libraries(stackbeat PRIVATE -Wl,--whole-archive sb_library sb_labels sb_wrappers
                                        -Wl,--no-whole-archive)
foreach(helper ${LIBIBERTY} ${NANOPB_LIBRARY})
  get_filename_component(helper ${helper} NAME)
  target_link_options(stackbeat PRIVATE LINKER:--exclude-libs=${helper})
endforeach()
# Lazy binding would run the loader inside the signal handler.
target_link_options(stackbeat PRIVATE LINKER:-z,now
                    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/libstackbeat.map)
set_target_properties(stackbeat PROPERTIES VERSION ${PROJECT_VERSION}
                                           SOVERSION ${PROJECT_VERSION_MAJOR})

add_library(stackbeat_static STATIC ${object})
sb_publish(stackbeat_static)
target_link_libraries(stackbeat_static INTERFACE -lelf -lz -pthread ${CMAKE_DL_LIBS})

add_dependencies(stackbeat_static stackbeat_object)

include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/stackbeat)
write_basic_package_version_file(stackbeat-config-version.cmake COMPATIBILITY SameMajorVersion)
file(RELATIVE_PATH pc_to_includedir ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig
     ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(stackbeat.pc.in stackbeat.pc @ONLY)

add_library(stackbeat::stackbeat-heap ALIAS stackbeat-heap)
add_library(stackbeat::stackbeat-locks ALIAS stackbeat-locks)

install(TARGETS stackbeat stackbeat_static stackbeat-heap stackbeat-locks EXPORT stackbeat)
# `record` finds them beside the agent, wherever the system keeps its libraries.
install(FILES $<TARGET_FILE:stackbeat-heap> $<TARGET_FILE:stackbeat-locks>
        DESTINATION lib/stackbeat)
install(EXPORT stackbeat NAMESPACE stackbeat:: FILE stackbeat-config.cmake
        DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/stackbeat-config-version.cmake
        DESTINATION ${package_folder})
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/stackbeat.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/stackbeat TYPE INCLUDE)
install(FILES ${PROJECT_SOURCE_DIR}/LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)
include(manual.cmake)

# The loader finds libraries under /usr/local only through its cache.
install(CODE [[
  if(CMAKE_INSTALL_PREFIX STREQUAL "/usr/local" AND "$ENV{DESTDIR}" STREQUAL "")
    execute_process(COMMAND ldconfig ERROR_QUIET)
  endif()
]])

if(top_level)
  set(CPACK_GENERATOR DEB)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
  set(CPACK_STRIP_FILES ON)
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The stackbeat project")
  set(CPACK_DEBIAN_PACKAGE_DESCRIPTION
      "The stackbeat command, and libstackbeat with its headers and manual.")
  set(CPACK_DEBIAN_PACKAGE_SECTION devel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)
  set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libelf-dev, zlib1g-dev")
  set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
  include(CPack)
endif()
