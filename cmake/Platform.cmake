# What the system offers beyond POSIX. Only the files in `platform_sources` are told, as HAVE_ macros, and each
# has a portable path as well. macOS takes all of those paths.
include(CheckStructHasMember)
include(CheckSymbolExists)
option(PORTABLE "Take the portable paths, whatever the system offers" OFF)

set(platform_sources
    src/backend/transport/descendants.c src/backend/transport/spawn.c src/base/platform.c src/base/sync.c
    src/http/bind.c src/mcp/stdio_turn.c)

set(CMAKE_REQUIRED_DEFINITIONS -D_GNU_SOURCE)
set(CMAKE_REQUIRED_QUIET ON)
set(features "")
macro(offer feature symbol)
  check_symbol_exists(${symbol} "${ARGN}" ${feature})
  if(${feature} AND NOT PORTABLE)
    list(APPEND features ${feature})
  endif()
endmacro()
offer(HAVE_COND_CLOCKWAIT pthread_cond_clockwait pthread.h)
offer(HAVE_EPOLL epoll_create1 sys/epoll.h)
offer(HAVE_MALLOC_TRIM malloc_trim malloc.h)
offer(HAVE_PROC prlimit sys/resource.h) # Linux's own, so it stands for /proc, which a cross build cannot look at
offer(HAVE_SOCKET_FILTER SO_ATTACH_FILTER sys/socket.h linux/filter.h)
offer(HAVE_SPAWN_CLOSEFROM posix_spawn_file_actions_addclosefrom_np spawn.h)

check_struct_has_member("struct stat" st_mtimespec sys/stat.h HAVE_STAT_TIMESPEC)
if(HAVE_STAT_TIMESPEC)
  set_source_files_properties(src/encoder/digest.c PROPERTIES COMPILE_DEFINITIONS HAVE_STAT_TIMESPEC)
endif()

# A target with the property PORTABLE is told of none.
set_source_files_properties(${platform_sources} PROPERTIES COMPILE_DEFINITIONS
                            "$<$<NOT:$<BOOL:$<TARGET_PROPERTY:PORTABLE>>>:${features}>")
