# toml++ is headers alone, so the one file in C++ adds nothing to what must be installed to run.
enable_language(CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_FLAGS_RELEASE "-O1")
set(CMAKE_CXX_COMPILER_LAUNCHER ${CMAKE_C_COMPILER_LAUNCHER})
find_path(TOML_INCLUDE toml++/toml.h REQUIRED)

add_library(toml OBJECT src/config/formats/toml.cpp)
target_include_directories(toml PRIVATE src)
target_include_directories(toml SYSTEM PRIVATE ${TOML_INCLUDE})
target_link_libraries(toml PRIVATE dependencies)
