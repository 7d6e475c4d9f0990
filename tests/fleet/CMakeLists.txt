sb_add_unit_tests(sb_fleet)
