# On macOS, Homebrew keeps some libraries off the search path, lest they hide Apple's. We want Homebrew's:
# Apple's SQLite, for one, cannot limit a query's memory.
find_program(BREW brew)
if(BREW)
  execute_process(COMMAND ${BREW} --prefix OUTPUT_VARIABLE brew_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
  foreach(folder opt/curl opt/libpq opt/sqlite .)
    list(APPEND CMAKE_PREFIX_PATH ${brew_prefix}/${folder})
  endforeach()
endif()
