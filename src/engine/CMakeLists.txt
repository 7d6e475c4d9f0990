sb_add_part(sb_engine sb_model sb_unwind)
