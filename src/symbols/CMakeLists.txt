if(NOT TARGET sb_profile OR NOT TARGET sb_unwind)
  return()
endif()
pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET libelf)
find_library(LIBIBERTY iberty REQUIRED)

sb_add_part(sb_symbols sb_profile sb_unwind sb_base PkgConfig::LIBELF ${LIBIBERTY})
