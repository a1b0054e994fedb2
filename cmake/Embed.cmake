# Builds data files into the binary (see src/base/embedded.h), and sets `embedded_source`.
find_program(COMPILE_RESOURCES glib-compile-resources REQUIRED)
file(GLOB_RECURSE embedded_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_SOURCE_DIR}
     models/* src/store/schema/* src/http/dashboard/*)
list(FILTER embedded_files EXCLUDE REGEX "\\.md$")

list(TRANSFORM embedded_files REPLACE "(.+)" "<file>\\1</file>" OUTPUT_VARIABLE entries)
list(JOIN entries "\n" entries)
file(CONFIGURE OUTPUT embedded.xml
     CONTENT "<gresources><gresource prefix='/'>\n@entries@\n</gresource></gresources>\n" @ONLY)

set(embedded_source ${CMAKE_BINARY_DIR}/embedded_data.c)
list(TRANSFORM embedded_files PREPEND ${CMAKE_SOURCE_DIR}/)
add_custom_command(
  OUTPUT ${embedded_source}
  COMMAND ${COMPILE_RESOURCES} --generate-source --c-name=switchboard --sourcedir=${CMAKE_SOURCE_DIR}
          --target=${embedded_source} ${CMAKE_BINARY_DIR}/embedded.xml
  DEPENDS ${embedded_files} ${CMAKE_BINARY_DIR}/embedded.xml
  VERBATIM)
set_source_files_properties(${embedded_source} PROPERTIES COMPILE_OPTIONS -w)

# Hashing the adapter would take every start several milliseconds.
set(adapter ${CMAKE_SOURCE_DIR}/models/retrieval.safetensors)
file(SHA256 ${adapter} adapter_digest)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${adapter})
set_source_files_properties(src/encoder/loader.c PROPERTIES COMPILE_DEFINITIONS ADAPTER_DIGEST="${adapter_digest}")
