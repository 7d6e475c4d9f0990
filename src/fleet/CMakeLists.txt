sb_add_part(sb_fleet sb_report sb_spool Threads::Threads ${CMAKE_DL_LIBS})

# The HTTP libraries load dozens of others, so each sits in a module that is opened only when used.
function(sb_add_http_module side package)
  pkg_check_modules(HTTP_${side} REQUIRED IMPORTED_TARGET ${package})
  add_library(sb_http_${side} MODULE modules/http_${side}.c)
  sb_configure(sb_http_${side})
  target_link_libraries(sb_http_${side} PRIVATE PkgConfig::HTTP_${side})
  set_target_properties(sb_http_${side} PROPERTIES PREFIX "" OUTPUT_NAME stackbeat-http-${side})
  install(TARGETS sb_http_${side} DESTINATION lib/stackbeat)
  add_dependencies(sb_fleet sb_http_${side})
endfunction()

sb_add_http_module(client libcurl>=7.66)
sb_add_http_module(server libmicrohttpd)
