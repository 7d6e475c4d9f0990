if(TARGET sb_report)
  sb_add_unit_tests(sb_report)
endif()
