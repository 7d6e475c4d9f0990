# Builds against packages that scripts/unpack-root has unpacked, and nothing of this machine's.
#   SB_CPU        x86_64 or aarch64
#   SB_LIBRARIES  the root with the libraries
#   SB_LIBC_ROOT  the root with the C library
#   SB_LIBC       gnu or musl
set(CMAKE_TRY_COMPILE_PLATFORM_VARIABLES SB_CPU SB_LIBRARIES SB_LIBC_ROOT SB_LIBC)
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR ${SB_CPU})
set(CMAKE_C_COMPILER ${SB_CPU}-linux-gnu-gcc)
set(CMAKE_LIBRARY_ARCHITECTURE ${SB_CPU}-linux-gnu)

# A cross compiler looks in its own copy of glibc before the root, so each folder is named.
set(usr ${SB_LIBC_ROOT}/usr)
set(libraries ${usr}/lib/${SB_CPU}-linux-${SB_LIBC})
execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=include
                OUTPUT_VARIABLE compiler_headers OUTPUT_STRIP_TRAILING_WHITESPACE)
string(JOIN " " CMAKE_C_FLAGS_INIT
       --sysroot=${SB_LIBC_ROOT} -B${libraries} -L${libraries} -nostdinc -static-libgcc
       -isystem${usr}/include/${SB_CPU}-linux-${SB_LIBC} -isystem${compiler_headers}
       -idirafter${usr}/include/${SB_CPU}-linux-gnu -idirafter${usr}/include)
if(SB_CPU STREQUAL aarch64)
  string(APPEND CMAKE_C_FLAGS_INIT " -mbranch-protection=standard")
  # The compiler's routines for atomic operations call a function that only glibc has.
  if(SB_LIBC STREQUAL musl)
    string(APPEND CMAKE_C_FLAGS_INIT " -mno-outline-atomics")
  endif()
endif()
set(CMAKE_EXE_LINKER_FLAGS_INIT -Wl,-rpath-link=${libraries})

set(CMAKE_FIND_ROOT_PATH ${SB_LIBRARIES})
set(CMAKE_FIND_ROOT_PATH_MODE_PROGRAM NEVER)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${SB_LIBRARIES})
set(ENV{PKG_CONFIG_LIBDIR}
    ${SB_LIBRARIES}/usr/lib/${SB_CPU}-linux-gnu/pkgconfig:${SB_LIBRARIES}/usr/share/pkgconfig)
