sb_add_part(sb_record sb_protocol sb_engine sb_fleet sb_report sb_source_names Threads::Threads)
sb_glob_sources(sources */*.c)
target_sources(sb_record PRIVATE ${sources})
