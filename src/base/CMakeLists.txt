sb_add_part(sb_base)
