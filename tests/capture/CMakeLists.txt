if(TARGET sb_preload)
  sb_add_unit_tests(sb_preload Threads::Threads)
endif()
