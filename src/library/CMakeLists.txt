sb_add_part(sb_library sb_symbols sb_spool sb_engine Threads::Threads
            ${CMAKE_DL_LIBS})
sb_glob_sources(handler_sources capture_hooks.c)
sb_handler_sources(${handler_sources})
