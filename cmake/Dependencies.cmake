# The libraries, as one interface target: `dependencies`.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(packages REQUIRED IMPORTED_TARGET
                  glib-2.0>=2.74 gio-2.0 json-c>=0.16 libcurl>=7.85 libmicrohttpd sqlite3 libpq libsodium
                  yaml-0.1)
find_library(STEMMER_LIBRARY stemmer REQUIRED)
# Not by pkg-config, which would link us to its Jansson, some of whose functions are named like json-c's.
find_library(CJOSE_LIBRARY cjose REQUIRED)
find_path(CJOSE_INCLUDE cjose/jws.h REQUIRED)

add_library(dependencies INTERFACE)
target_include_directories(dependencies SYSTEM INTERFACE ${CJOSE_INCLUDE})
target_link_libraries(dependencies INTERFACE PkgConfig::packages ${STEMMER_LIBRARY}
                      ${CJOSE_LIBRARY} Threads::Threads m)
