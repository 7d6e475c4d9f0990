pkg_check_modules(YAJL REQUIRED IMPORTED_TARGET yajl)
sb_add_part(sb_report sb_source_names sb_spool sb_model PkgConfig::YAJL m ${CMAKE_DL_LIBS})
sb_glob_sources(sources assembly/*.c formats/*.c)
target_sources(sb_report PRIVATE ${sources})

pkg_check_modules(CAPSTONE REQUIRED IMPORTED_TARGET capstone)
add_library(sb_disassembler MODULE assembly/module/decoder.c)
sb_configure(sb_disassembler)
target_link_libraries(sb_disassembler PRIVATE PkgConfig::CAPSTONE)
set_target_properties(sb_disassembler PROPERTIES PREFIX "" OUTPUT_NAME stackbeat-disassembler)
install(TARGETS sb_disassembler DESTINATION lib/stackbeat)
add_dependencies(sb_report sb_disassembler)

set(web ${PROJECT_SOURCE_DIR}/web)
set(page ${CMAKE_CURRENT_BINARY_DIR}/page_head.html ${CMAKE_CURRENT_BINARY_DIR}/page_tail.html)
file(GLOB page_sources CONFIGURE_DEPENDS ${web}/*)
add_custom_command(OUTPUT ${page} DEPENDS ${page_sources} VERBATIM
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=${CMAKE_CURRENT_BINARY_DIR}
                           -P ${web}/embed.cmake)
set_source_files_properties(formats/html_template.c PROPERTIES OBJECT_DEPENDS "${page}"
                            COMPILE_DEFINITIONS SB_PAGE_FOLDER="${CMAKE_CURRENT_BINARY_DIR}")
