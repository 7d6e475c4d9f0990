find_package(ZLIB REQUIRED)
find_library(NANOPB_LIBRARY protobuf-nanopb REQUIRED)
sb_add_part(sb_model sb_base ${NANOPB_LIBRARY} ZLIB::ZLIB)
