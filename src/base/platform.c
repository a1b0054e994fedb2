#include "base/platform.h"

#include "base/error.h"

#include <curl/curl.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <locale.h>
#include <signal.h>
#include <sodium.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/stat.h>
#include <unistd.h>

#ifdef HAVE_MALLOC_TRIM
#include <malloc.h>
#endif

#define WANTED_OPEN_FILES 16384
#define PROC_EXE "/proc/self/exe"

static char *started_as; /* absolute, with its links unresolved */

/* The first file that a library opened would otherwise be read as our input, or be written over by the log.
 */
static void fill_closed_streams(void) {
    int spare = open("/dev/null", O_RDWR);
    while (spare >= 0 && spare <= STDERR_FILENO)
        spare = open("/dev/null", O_RDWR);
    if (spare >= 0)
        close(spare);
}

/* macOS reports no hard limit, yet refuses more than one of its own. */
static void allow_more_files(void) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) != 0)
        return;
    for (rlim_t wanted = MIN(files.rlim_max, WANTED_OPEN_FILES); wanted > files.rlim_cur; wanted /= 2)
        if (setrlimit(RLIMIT_NOFILE, &(struct rlimit){.rlim_cur = wanted, .rlim_max = files.rlim_max}) == 0)
            return;
}

void platform_init(void) {
    sb_error_quark(); /* before there are threads, since ThreadSanitizer cannot see GLib's guard */
    fill_closed_streams();
    /* So that GLib passes arguments and output through unconverted. The second name is macOS's. */
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        setlocale(LC_CTYPE, "UTF-8");
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a limit on file size then fails a write, as a full disk does */
    if (sodium_init() < 0 || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        g_error("cannot start libsodium or libcurl");
    allow_more_files();
#ifdef HAVE_MALLOC_TRIM
    /* With a thread for each request, the default of eight arenas a core keeps much freed memory. */
    mallopt(M_ARENA_MAX, (int)g_get_num_processors());
#endif
}

void platform_trim_memory(void) {
#ifdef HAVE_MALLOC_TRIM
    malloc_trim(0);
#endif
}

void platform_started_as(const char *name) {
    g_autofree char *found = name ? g_find_program_in_path(name) : NULL;
    started_as = found ? g_canonicalize_filename(found, NULL) : NULL;
}

#ifdef HAVE_PROC
static bool is_running_program(const char *path) {
    struct stat named;
    struct stat running;
    return path && stat(path, &named) == 0 && stat(PROC_EXE, &running) == 0 &&
           named.st_dev == running.st_dev && named.st_ino == running.st_ino;
}

char *platform_executable(void) {
    return is_running_program(started_as) ? g_strdup(started_as) : g_file_read_link(PROC_EXE, NULL);
}

char *platform_running_program(void) {
    return g_strdup(PROC_EXE);
}
#else
char *platform_executable(void) {
    return g_strdup(started_as ? started_as : "switchboard");
}

char *platform_running_program(void) {
    return platform_executable();
}
#endif

void platform_prepare_socket(int socket) {
    fcntl(socket, F_SETFD, FD_CLOEXEC);
    g_unix_set_fd_nonblocking(socket, TRUE, NULL);
}

/* Not poll, which macOS cannot do on a terminal. */
bool platform_input_ready(void) {
    fd_set input;
    FD_ZERO(&input);
    FD_SET(STDIN_FILENO, &input);
    return select(STDIN_FILENO + 1, &input, NULL, NULL, &(struct timeval){0}) > 0;
}
