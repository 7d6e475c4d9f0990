sb_add_part(sb_spool sb_model)
