sb_add_part(sb_python sb_unwind)
