pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
sb_add_part(sb_report sb_profile PkgConfig::YAJL m)
