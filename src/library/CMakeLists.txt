sb_add_part(sb_library sb_symbols sb_spool sb_engine Threads::Threads ${CMAKE_DL_LIBS})
sb_glob_sources(handler_sources relay.c)
sb_handler_sources(${handler_sources})
# For its tail calls.
set_source_files_properties(heap.c PROPERTIES COMPILE_OPTIONS -O2)

add_library(sb_library_embedder OBJECT shared/embedder.c shared/namespaces.c)
sb_configure(sb_library_embedder)
