# Joins this folder into one page, split where the profile goes: page_head.html and page_tail.html.
# Run as `cmake -DOUTPUT=FOLDER -P embed.cmake`.

# The SHA-256 of a text in base64, by which the page's security policy admits it.
function(policy_hash text out)
  set(digits "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")
  string(SHA256 hex "${text}")
  set(result "")
  foreach(offset RANGE 0 63 3)
    string(SUBSTRING "${hex}00" ${offset} 3 bits)
    foreach(shift 6 0)
      math(EXPR index "(0x${bits} >> ${shift}) & 63")
      string(SUBSTRING "${digits}" ${index} 1 digit)
      string(APPEND result "${digit}")
    endforeach()
  endforeach()
  string(SUBSTRING "${result}" 0 43 result)
  set(${out} "${result}=" PARENT_SCOPE)
endfunction()

function(concatenate out)
  set(result "")
  foreach(path ${ARGN})
    file(READ ${path} text)
    string(APPEND result "\n${text}")
  endforeach()
  set(${out} "${result}" PARENT_SCOPE)
endfunction()

# The modules become one, so their top-level names must differ, and only main.js may use another
# module's names while it loads.
file(GLOB modules ${CMAKE_CURRENT_LIST_DIR}/*.js)
list(FILTER modules EXCLUDE REGEX "/main\\.js$")
concatenate(script ${modules} ${CMAKE_CURRENT_LIST_DIR}/main.js)
string(REGEX REPLACE "\nimport [^;]*;" "" script "${script}")
string(REPLACE "\nexport " "\n" script "${script}")
# Types and indentation would be a third of every page.
string(REGEX REPLACE "/\\*\\*[^*]*(\\*[^/][^*]*)*\\*/" "" script "${script}")
string(REGEX REPLACE "\n[\n ]+" "\n" script "${script}")
policy_hash("${script}" script_hash)

file(GLOB sheets ${CMAKE_CURRENT_LIST_DIR}/*.css)
concatenate(style ${sheets})
policy_hash("${style}" style_hash)

file(READ ${CMAKE_CURRENT_LIST_DIR}/page.html page)
string(REGEX MATCH "^(.*)@data@(.*)$" page "${page}")
set(head "${CMAKE_MATCH_1}")
set(tail "${CMAKE_MATCH_2}")
foreach(half head tail)
  string(CONFIGURE "${${half}}" text @ONLY)
  file(WRITE ${OUTPUT}/page_${half}.html "${text}")
endforeach()
