pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

# The unit tests and fuzzers: all that the sanitized build needs.
add_custom_target(c_tests)

# Builds each *_test.c of the current folder as a cmocka program linked to the given libraries.
function(sb_add_unit_tests)
  get_filename_component(area ${CMAKE_CURRENT_SOURCE_DIR} NAME)
  sb_glob_sources(sources *_test.c)
  foreach(source ${sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${area}_${name} ${source})
    sb_configure(${area}_${name})
    target_link_libraries(${area}_${name} PRIVATE ${ARGN} PkgConfig::CMOCKA)
    add_dependencies(c_tests ${area}_${name})
    add_test(NAME ${area}/${name} COMMAND ${area}_${name})
    set_tests_properties(${area}/${name} PROPERTIES TIMEOUT 120 LABELS unit)
  endforeach()
endfunction()

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB areas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */CMakeLists.txt)
foreach(area ${areas})
  get_filename_component(area ${area} DIRECTORY)
  add_subdirectory(${area})
endforeach()

get_property(handler_sources GLOBAL PROPERTY SB_HANDLER_SOURCES)
file(WRITE ${PROJECT_BINARY_DIR}/handler_sources.txt "${handler_sources}")

file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */test_*.py)
foreach(script ${scripts})
  string(REGEX REPLACE "\\.py$" "" name ${script})
  add_test(NAME ${name} COMMAND ${PYTEST} -q -p no:cacheprovider ${script}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES TIMEOUT 400 LABELS end-to-end
                       ENVIRONMENT "STACKBEAT_BUILD=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
  # These judge shares of time, so they run beside each other but not beside builds and browsers.
  # The timer clock's shares are right only on cores that are otherwise idle.
  if(name MATCHES "_alone$|^(hosts|parity|platforms)/")
    set_tests_properties(${name} PROPERTIES RUN_SERIAL ON LABELS "end-to-end;alone" TIMEOUT 900)
  elseif(name MATCHES "^(record|outside)/")
    set_property(TEST ${name} APPEND PROPERTY LABELS shares)
  endif()
endforeach()
