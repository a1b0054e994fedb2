cmake_minimum_required(VERSION 3.20)
project(switchboard VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(SANITIZE "" CACHE STRING "'address' (with undefined behaviour) or 'thread'")
# Off for packagers, and where no one has yet seen what the compiler has to say.
string(COMPARE EQUAL ${CMAKE_SYSTEM_NAME} Linux on_linux)
option(WERROR "Treat warnings as errors" ${on_linux})
option(BUILD_TESTING "Build the tests and benchmarks" ON)
if(NOT CMAKE_BUILD_TYPE AND NOT SANITIZE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_C_FLAGS_RELEASE "-O2") # without NDEBUG: assertions stay on

find_program(CCACHE ccache)
if(CCACHE)
  set(CMAKE_C_COMPILER_LAUNCHER ${CMAKE_COMMAND} -E env CCACHE_BASEDIR=${CMAKE_SOURCE_DIR}
      CCACHE_NOHASHDIR=1 ${CCACHE})
endif()

add_compile_options(-Wall -Wextra $<$<BOOL:${WERROR}>:-Werror> -Wshadow
                    "$<$<COMPILE_LANGUAGE:C>:-Wstrict-prototypes;-Wmissing-prototypes>" -Wformat=2
                    -Wvla -fstack-protector-strong)
# Clang takes a g_autoptr that only holds something until the end of its block for unused.
add_compile_options($<$<C_COMPILER_ID:Clang,AppleClang>:-Wno-unused-variable>)
add_compile_definitions(_GNU_SOURCE SWITCHBOARD_VERSION="${PROJECT_VERSION}")
if(SANITIZE STREQUAL "address")
  add_compile_options(-O2 -g1 -fno-omit-frame-pointer -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_link_options(-fsanitize=address,undefined)
elseif(SANITIZE STREQUAL "thread")
  add_compile_options(-O2 -g1 -fsanitize=thread)
  add_link_options(-fsanitize=thread)
elseif(SANITIZE)
  message(FATAL_ERROR "SANITIZE is 'address' or 'thread', not '${SANITIZE}'")
endif()

if(CMAKE_HOST_APPLE)
  include(cmake/Homebrew.cmake)
endif()
include(cmake/Dependencies.cmake)
include(cmake/Embed.cmake)
include(cmake/Platform.cmake)
include(cmake/Toml.cmake)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.c)
list(FILTER sources EXCLUDE REGEX "/src/cli/main\\.c$")
add_library(core STATIC ${sources} ${embedded_source} $<TARGET_OBJECTS:toml>)
target_include_directories(core PUBLIC src)
target_link_libraries(core PUBLIC dependencies)

add_executable(switchboard src/cli/main.c)
target_link_libraries(switchboard PRIVATE core)

if(NOT SANITIZE)
  include(cmake/Install.cmake)
endif()
if(BUILD_TESTING)
  enable_testing()
  include(cmake/Tests.cmake)
endif()
