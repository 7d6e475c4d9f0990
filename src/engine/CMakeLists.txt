sb_add_part(sb_engine sb_labels sb_model sb_python sb_symbols sb_unwind)
