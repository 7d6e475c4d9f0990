sb_add_part(sb_record sb_preload sb_fleet sb_report sb_source_names Threads::Threads)

# The sources that look at a process from outside it: attaching, static programs and waiting time.
sb_glob_sources(outside_sources outside/*.c)
target_sources(sb_record PRIVATE ${outside_sources})
