sb_add_part(sb_profiler sb_symbols sb_profile sb_unwind sb_capture sb_base Threads::Threads
            ${CMAKE_DL_LIBS})
sb_glob_sources(handler_sources capture_hooks.c)
sb_handler_sources(${handler_sources})
