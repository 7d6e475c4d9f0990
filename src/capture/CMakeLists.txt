sb_add_part(sb_capture sb_base)

# These run in the signal handler. They call nothing in libc, whose functions the host or a
# sanitizer may have replaced, and they read stack bytes that a sanitizer would object to.
sb_glob_sources(handler_sources cpu_*.c metadata_handler.c ring_write.c sampler_handler.c signal_action.c stack_copy.c
                target_handler.c target_weight.c vdso_clock.c)
sb_handler_sources(${handler_sources})
