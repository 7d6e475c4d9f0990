sb_add_part(sb_wrappers sb_capture Threads::Threads ${CMAKE_DL_LIBS})
sb_configure_wrappers(sb_wrappers)
