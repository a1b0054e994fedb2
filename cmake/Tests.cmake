# One program for each unit test, fuzz target and benchmark.
file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.c)
add_library(support STATIC ${support_sources})
target_include_directories(support PUBLIC tests)
target_link_libraries(support PUBLIC core)
target_compile_definitions(support PUBLIC SOURCE_DIR="${CMAKE_SOURCE_DIR}" BINARY_DIR="${CMAKE_BINARY_DIR}")

function(add_program source)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} ${ARGN})
  target_link_libraries(${name} PRIVATE support)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
  set(program ${name} PARENT_SCOPE)
endfunction()

file(GLOB unit_tests CONFIGURE_DEPENDS tests/unit/test_*.c)
foreach(source ${unit_tests})
  add_program(${source})
  add_test(NAME ${program} COMMAND ${program})
endforeach()

# The program as -DPORTABLE=ON builds it, without compiling all else again: the linker prefers these objects
# to the library's.
add_executable(switchboard_portable EXCLUDE_FROM_ALL src/cli/main.c ${platform_sources})
target_link_libraries(switchboard_portable PRIVATE core)
set_target_properties(switchboard_portable PROPERTIES PORTABLE ON OUTPUT_NAME switchboard
                      RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/portable)

# A fuzz target is linked to libFuzzer, or else to a driver that replays its seeds with seeded mutations.
option(LIBFUZZER "Link the fuzz targets to libFuzzer (needs clang)" OFF)
if(LIBFUZZER)
  target_compile_options(core PRIVATE -fsanitize=fuzzer-no-link)
  target_link_options(core PUBLIC -fsanitize=fuzzer-no-link)
else()
  add_library(fuzz_driver OBJECT tests/fuzz/driver.c)
  target_link_libraries(fuzz_driver PRIVATE support)
endif()
file(GLOB fuzz_targets CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${fuzz_targets})
  if(LIBFUZZER)
    add_program(${source})
    target_link_options(${program} PRIVATE -fsanitize=fuzzer)
  else()
    add_program(${source} $<TARGET_OBJECTS:fuzz_driver>)
    string(REPLACE fuzz_ "" corpus ${program})
    add_test(NAME ${program} COMMAND ${program} ${CMAKE_SOURCE_DIR}/tests/fuzz/corpus/${corpus})
  endif()
endforeach()

file(GLOB benchmarks CONFIGURE_DEPENDS bench/*.c)
foreach(source ${benchmarks})
  add_program(${source})
endforeach()

add_library(avx2_only MODULE EXCLUDE_FROM_ALL bench/preload/avx2_only.c)
