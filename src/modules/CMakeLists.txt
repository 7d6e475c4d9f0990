pkg_check_modules(LIBELF REQUIRED IMPORTED_TARGET GLOBAL libelf)
sb_add_part(sb_modules sb_capture sb_base PkgConfig::LIBELF)
