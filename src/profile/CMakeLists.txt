find_package(ZLIB REQUIRED)
find_library(NANOPB_LIBRARY protobuf-nanopb REQUIRED)
sb_add_part(sb_profile sb_unwind sb_base ${NANOPB_LIBRARY} ZLIB::ZLIB)
