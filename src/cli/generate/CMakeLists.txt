# The manual page and the shells' completions. Their generator runs on the building machine.
if(CMAKE_CROSSCOMPILING)
  find_program(STACKBEAT_HOST_CC NAMES cc gcc clang REQUIRED DOC "C compiler for this machine")
  set(compiler ${STACKBEAT_HOST_CC})
else()
  set(compiler ${CMAKE_C_COMPILER} ${CMAKE_C_COMPILER_ARG1})
endif()
file(GLOB sources CONFIGURE_DEPENDS *.[ch] ../options/table.[ch])
set(generator ${CMAKE_CURRENT_BINARY_DIR}/generate)
set(c_files ${sources})
list(FILTER c_files INCLUDE REGEX "\\.c$")
add_custom_command(OUTPUT ${generator} DEPENDS ${sources} VERBATIM
                   COMMAND ${compiler} -Wall -Wextra -I${PROJECT_SOURCE_DIR}/src -o ${generator}
                           ${c_files})

set(template ${PROJECT_SOURCE_DIR}/man/stackbeat.1.in)
function(sb_generate kind file destination)
  add_custom_command(OUTPUT ${file} DEPENDS ${generator} ${template} VERBATIM
                     COMMAND ${generator} ${kind} < ${template} > ${file}.new
                     COMMAND ${CMAKE_COMMAND} -E rename ${file}.new ${file})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${file} DESTINATION ${destination} COMPONENT manual)
endfunction()

sb_generate(manual stackbeat.1 ${CMAKE_INSTALL_MANDIR}/man1)
sb_generate(bash stackbeat.bash ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
sb_generate(zsh _stackbeat ${CMAKE_INSTALL_DATADIR}/zsh/site-functions)
# Debian's zsh looks in site-functions only under /usr/local.
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/_stackbeat
        DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
add_custom_target(stackbeat_manual DEPENDS stackbeat.1 stackbeat.bash _stackbeat)
