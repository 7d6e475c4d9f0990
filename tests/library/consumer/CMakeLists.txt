# A user's project. It fetches stackbeat if given a repository, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.18)
project(consumer C)

if(REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(stackbeat GIT_REPOSITORY ${REPOSITORY} GIT_TAG main)
  FetchContent_MakeAvailable(stackbeat)
else()
  find_package(stackbeat 0.1 REQUIRED)
endif()

add_executable(with_shared main.c)
target_link_libraries(with_shared PRIVATE stackbeat::stackbeat)
add_executable(with_static main.c)
target_link_libraries(with_static PRIVATE stackbeat::stackbeat_static)
