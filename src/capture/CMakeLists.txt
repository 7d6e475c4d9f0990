sb_add_part(sb_capture sb_base)
sb_glob_sources(python_sources python/*.c)
target_sources(sb_capture PRIVATE ${python_sources})

# These run in the signal handler. They call nothing in libc, whose functions the host or a
# sanitizer may have replaced, and they read stack bytes that a sanitizer would object to.
sb_glob_sources(handler_sources cpu_*.c event_outlet.c fault_guard.c go_thread.c handler.c hooks.c messages.c
                program_signals.c ring_write.c signal_action.c signal_stack.c snapshot_write.c
                stack_copy.c target_table.c vdso_clock.c weights.c
                python/frames.c python/lines.c python/memory.c python/sites.c python/threads.c)
sb_handler_sources(${handler_sources})
