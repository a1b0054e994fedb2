#include "base/platform.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <glib.h>
#include <locale.h>
#include <signal.h>
#include <sodium.h>
#include <sys/resource.h>
#include <unistd.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#define WANTED_OPEN_FILES 16384

/* The first file that a library opened would otherwise be read as our input, or be written over by the log.
 */
static void fill_closed_streams(void) {
    int spare = open("/dev/null", O_RDWR);
    while (spare >= 0 && spare <= STDERR_FILENO)
        spare = open("/dev/null", O_RDWR);
    if (spare >= 0)
        close(spare);
}

void platform_init(void) {
    fill_closed_streams();
    setlocale(LC_CTYPE, "C.UTF-8"); /* so that GLib passes arguments and output through unconverted */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size then fails a write, as a full disk does */
    if (sodium_init() < 0 || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        g_error("cannot start libsodium or libcurl");
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0 && files.rlim_cur < WANTED_OPEN_FILES) {
        files.rlim_cur = MIN(files.rlim_max, WANTED_OPEN_FILES);
        setrlimit(RLIMIT_NOFILE, &files);
    }
#ifdef __GLIBC__
    /* With a thread for each request, the default of eight arenas a core keeps much freed memory. */
    mallopt(M_ARENA_MAX, (int)g_get_num_processors());
#endif
}

void platform_trim_memory(void) {
#ifdef __GLIBC__
    malloc_trim(0);
#endif
}

char *platform_executable(void) {
#ifdef __linux__
    return g_file_read_link("/proc/self/exe", NULL);
#else
    return g_find_program_in_path(g_get_prgname());
#endif
}

char *platform_running_program(void) {
#ifdef __linux__
    return g_strdup("/proc/self/exe");
#else
    return platform_executable();
#endif
}
