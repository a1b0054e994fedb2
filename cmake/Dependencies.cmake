# The libraries, as one interface target: `dependencies`.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(packages REQUIRED IMPORTED_TARGET
                  glib-2.0>=2.74 gio-2.0 json-c>=0.16 libcurl libmicrohttpd sqlite3 libpq libsodium yaml-0.1)
find_library(DNNL_LIBRARY dnnl REQUIRED)
find_path(DNNL_INCLUDE dnnl.h REQUIRED)
find_library(STEMMER_LIBRARY stemmer REQUIRED)
find_package(OpenMP REQUIRED) # only to tell oneDNN not to start thread teams

add_library(dependencies INTERFACE)
target_include_directories(dependencies SYSTEM INTERFACE ${DNNL_INCLUDE})
target_link_libraries(dependencies INTERFACE PkgConfig::packages ${DNNL_LIBRARY} ${STEMMER_LIBRARY}
                      ${OpenMP_C_LIBRARIES} Threads::Threads m)
