sb_add_part(sb_record sb_preload sb_fleet sb_report sb_source_names Threads::Threads)
