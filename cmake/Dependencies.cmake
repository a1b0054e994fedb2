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

# arm64 has matrix products of its own.
if(NOT CMAKE_SYSTEM_PROCESSOR MATCHES "^(aarch64|arm64)$")
  find_library(DNNL_LIBRARY dnnl REQUIRED)
  find_path(DNNL_INCLUDE dnnl.h REQUIRED)
  # OpenMP is needed only to tell a oneDNN that uses it not to start thread teams. Apple's compiler has none.
  include(CheckCSourceCompiles)
  set(CMAKE_REQUIRED_INCLUDES ${DNNL_INCLUDE})
  check_c_source_compiles("#include <dnnl.h>
                           _Static_assert(DNNL_CPU_RUNTIME == DNNL_RUNTIME_OMP, \"\");
                           int main(void) { return 0; }" DNNL_USES_OPENMP)
  unset(CMAKE_REQUIRED_INCLUDES)
  if(DNNL_USES_OPENMP)
    find_package(OpenMP REQUIRED COMPONENTS C)
  endif()
endif()

add_library(dependencies INTERFACE)
target_include_directories(dependencies SYSTEM INTERFACE ${DNNL_INCLUDE} ${CJOSE_INCLUDE})
target_link_libraries(dependencies INTERFACE PkgConfig::packages ${DNNL_LIBRARY} ${STEMMER_LIBRARY}
                      ${CJOSE_LIBRARY} ${OpenMP_C_LIBRARIES} Threads::Threads m)
