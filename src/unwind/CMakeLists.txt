sb_add_part(sb_unwind sb_modules)
