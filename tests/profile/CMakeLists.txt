sb_add_unit_tests(sb_engine)
target_link_options(profile_allocation_test PRIVATE
                    -Wl,--wrap=malloc,--wrap=calloc,--wrap=reallocarray)
