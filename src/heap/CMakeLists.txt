sb_glob_sources(sources *.c)
add_library(stackbeat-heap SHARED ${sources})
sb_configure(stackbeat-heap)
sb_configure_wrappers(stackbeat-heap)
# The compiler must not turn one allocation function into another, and a sanitizer's checks would
# run before its runtime has started.
target_compile_options(stackbeat-heap PRIVATE -fno-builtin -fno-sanitize=all -fno-plt)
# Lazy binding would run the loader inside the allocator.
target_link_options(stackbeat-heap PRIVATE -Wl,-z,now,-z,nodelete,-z,noseparate-code,--as-needed)
target_link_libraries(stackbeat-heap PRIVATE sb_capture ${CMAKE_DL_LIBS})
set_target_properties(stackbeat-heap PROPERTIES SOVERSION 0)
