sb_add_unit_tests(sb_capture Threads::Threads)
