sb_add_part(sb_protocol sb_capture)
