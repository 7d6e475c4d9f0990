sb_add_part(sb_preload sb_capture)
