if(TARGET sb_protocol)
  sb_add_unit_tests(sb_protocol Threads::Threads)
endif()
