sb_add_part(sb_labels sb_capture Threads::Threads)
sb_handler_sources(${CMAKE_CURRENT_SOURCE_DIR}/write.c)
