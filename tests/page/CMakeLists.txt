find_program(NODE node REQUIRED)
file(GLOB scripts CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.js)
foreach(script ${scripts})
  get_filename_component(name ${script} NAME_WE)
  add_test(NAME page/${name} COMMAND ${NODE} ${script}
           WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(page/${name} PROPERTIES TIMEOUT 300 LABELS end-to-end
                       ENVIRONMENT STACKBEAT_BUILD=${PROJECT_BINARY_DIR})
endforeach()
