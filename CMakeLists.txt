cmake_minimum_required(VERSION 3.18)
project(stackbeat VERSION 0.1.0 LANGUAGES C
        DESCRIPTION "Sampling profiler for native Linux programs")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" top_level)
option(STACKBEAT_COMMAND "Build the stackbeat command as well as the library" ${top_level})
option(STACKBEAT_TESTS "Build the tests, examples and benchmarks" OFF)
option(STACKBEAT_WERROR "Treat warnings in src/ as errors" OFF)
set(STACKBEAT_SANITIZE "" CACHE STRING "Value of -fsanitize=, such as address,undefined or thread")

if(top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
include(cmake/parts.cmake)

sb_add_directories(src/base src/capture src/modules src/unwind src/model src/spool src/symbols
                   src/labels src/python src/wrappers src/heap src/locks src/engine src/library)
if(STACKBEAT_COMMAND)
  sb_add_directories(src/agent/protocol src/agent src/report src/fleet src/record src/cli
                     src/launcher)
endif()
if(STACKBEAT_TESTS)
  enable_testing()
  sb_add_directories(examples tests bench)
endif()
sb_add_directories(packaging)
