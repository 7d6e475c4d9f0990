# How the folders of src/ are compiled.

set(SB_ARCH ${CMAKE_SYSTEM_PROCESSOR})
if(NOT SB_ARCH MATCHES "^(x86_64|aarch64)$")
  message(FATAL_ERROR "stackbeat runs on x86_64 and aarch64, not ${SB_ARCH}")
endif()

function(sb_add_directories)
  foreach(directory ${ARGN})
    if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${directory}/CMakeLists.txt)
      add_subdirectory(${directory})
    endif()
  endforeach()
endfunction()

# Gives a target the project's include paths, warnings and sanitizers.
function(sb_configure target)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/src
                                               ${PROJECT_SOURCE_DIR}/include)
  target_compile_definitions(${target} PRIVATE _GNU_SOURCE SB_VERSION="${PROJECT_VERSION}")
  target_compile_options(${target} PRIVATE -Wall -Wextra -ffunction-sections -fdata-sections)
  target_link_options(${target} PRIVATE -Wl,--gc-sections)
  if(STACKBEAT_WERROR AND CMAKE_CURRENT_SOURCE_DIR MATCHES "^${PROJECT_SOURCE_DIR}/src")
    target_compile_options(${target} PRIVATE -Werror)
  endif()
  if(STACKBEAT_SANITIZE)
    target_compile_options(${target} PRIVATE -fsanitize=${STACKBEAT_SANITIZE}
                                             -fno-sanitize-recover=all)
    target_link_options(${target} PRIVATE -fsanitize=${STACKBEAT_SANITIZE})
  endif()
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON
                                             C_VISIBILITY_PRESET hidden)
endfunction()

# Lists the C files that match the patterns, without those of other architectures.
function(sb_glob_sources out)
  file(GLOB sources CONFIGURE_DEPENDS ${ARGN})
  set(foreign x86_64 aarch64)
  list(REMOVE_ITEM foreign ${SB_ARCH})
  list(FILTER sources EXCLUDE REGEX "${foreign}\\.c$")
  set(${out} ${sources} PARENT_SCOPE)
endfunction()

# Makes an internal static library from the C files of the current folder.
# The remaining arguments are the libraries it uses.
function(sb_add_part name)
  sb_glob_sources(sources *.c)
  add_library(${name} STATIC ${sources})
  sb_configure(${name})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

# Marks sources that run in the signal handler, so that the compiler adds no calls to them.
function(sb_handler_sources)
  set_source_files_properties(${ARGN} PROPERTIES COMPILE_OPTIONS
    "-O2;-fno-sanitize=all;-fno-builtin;-fno-stack-protector;-U_FORTIFY_SOURCE")
  set_property(GLOBAL APPEND PROPERTY SB_HANDLER_SOURCES ${ARGN})
endfunction()

# Wrappers end in tail calls, which keep them out of the program's stacks, define functions that
# fortified headers would rename, and must not read a stack canary through the thread pointer.
function(sb_configure_wrappers target)
  target_compile_options(${target} PRIVATE -O2 -U_FORTIFY_SOURCE -fno-stack-protector)
endfunction()
