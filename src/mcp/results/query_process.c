/* The two ends share a socket. The request is the query as a line of JSON, then the result. The reply is the
 * answer or an error's text, then one byte that says which, so that a reply cut short is taken for neither.
 */
#include "mcp/results/query_process.h"

#include "backend/transport/descendants.h"
#include "base/json/writer.h"
#include "base/platform.h"
#include "mcp/results/content.h"
#include "mcp/results/grep.h"
#include "mcp/results/select.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sqlite3.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ANSWERED = '\1', FAILED = '\2' }; /* neither can end an answer that is JSON, or a line */

enum { SLOWDOWN = 4 }; /* how much longer than its processor time a query may take on a busy machine */

/* Of processor time, so that other work on the machine does not make a cheap query look costly. */
static unsigned seconds_for(Span result) {
    return 5 + result.size / (2 << 20);
}

static gint64 memory_for(Span result) {
    return MIN((128 << 20) + 16 * (gint64)result.size, 1 << 30);
}

static bool await(int socket, short event, Deadline deadline) {
    while (!deadline_passed(deadline))
        if (poll(&(struct pollfd){socket, event, 0}, 1, deadline_millis_left(deadline)) > 0)
            return true;
    return false;
}

static bool send_all(int socket, Span bytes, Deadline deadline) {
    for (size_t done = 0; done < bytes.size;) {
        if (!await(socket, POLLOUT, deadline))
            return false;
        ssize_t sent = send(socket, bytes.data + done, bytes.size - done, 0);
        if (sent < 0 && errno != EAGAIN && errno != EINTR)
            return false;
        done += MAX(sent, 0);
    }
    return true;
}

/* Until the other end has finished. */
static bool receive_all(int socket, GString *bytes, Deadline deadline) {
    char buffer[64 << 10];
    while (await(socket, POLLIN, deadline)) {
        ssize_t got = recv(socket, buffer, sizeof buffer, 0);
        if (got > 0)
            g_string_append_len(bytes, buffer, got);
        else if (!got || (errno != EAGAIN && errno != EINTR))
            return !got;
    }
    return false;
}

static GString *write_query(const ResultQuery *query) {
    GString *line = g_string_new("{");
    write_int(line, "output", query->output);
    write_int(line, "max_bytes", (gint64)query->max_bytes);
    write_string(line, "grep", query->grep);
    write_string(line, "sql", query->sql);
    write_bool(line, "ignore_case", query->ignore_case);
    write_int(line, "context", (gint64)query->context);
    write_int(line, "from", (gint64)query->from);
    return g_string_append(line, "}\n");
}

static ResultQuery read_query(Span line) {
    return (ResultQuery){.output = (QueryOutput)span_number(span_get(line, "output"), 0),
                         .max_bytes = (size_t)span_number(span_get(line, "max_bytes"), 0),
                         .grep = span_string(span_get(line, "grep")),
                         .sql = span_string(span_get(line, "sql")),
                         .ignore_case = span_is_true(span_get(line, "ignore_case")),
                         .context = (size_t)span_number(span_get(line, "context"), 0),
                         .from = (size_t)span_number(span_get(line, "from"), 0)};
}

int query_process_main(void) {
    descendants_wear(NO_PROCESS_TAG); /* the router wears a backend's while it starts one */
    g_autoptr(GString) request = g_string_new(NULL);
    const char *end = receive_all(STDIN_FILENO, request, NO_DEADLINE) ? strchr(request->str, '\n') : NULL;
    Span line = {0};
    Span result = {0};
    if (!end || !span_parse(request->str, end - request->str, &line, NULL) ||
        !span_parse(end, strlen(end), &result, NULL))
        return 2;
    /* The signal ends this process, even if the router was killed and so cannot. */
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = seconds_for(result)}, NULL);
    sqlite3_hard_heap_limit64(memory_for(result));

    g_auto(ResultQuery) query = read_query(line);
    g_autoptr(GError) error = NULL;
    g_autofree char *text = query.grep ? content_text(result) : NULL;
    g_autofree char *answer = text ? grep_run(&query, text, &error) : select_run(&query, result, &error);
    char verdict = answer ? ANSWERED : FAILED;
    return !send_all(STDIN_FILENO, span_of(answer ? answer : error->message), NO_DEADLINE) ||
           !send_all(STDIN_FILENO, (Span){&verdict, 1}, NO_DEADLINE);
}

static bool start(int *socket, GPid *pid, GError **error) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
        return fail(error, SB_ERROR_UNAVAILABLE, "%s", g_strerror(errno));
    /* Rather than MSG_DONTWAIT, which macOS ignores when sending. */
    platform_prepare_socket(ends[0]);
    platform_prepare_socket(ends[1]);
    g_autofree char *program = platform_running_program();
    const char *argv[] = {program, "switchboard", QUERY_PROCESS_ARGUMENT, NULL};
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO | G_SPAWN_STDOUT_TO_DEV_NULL |
                        G_SPAWN_CLOEXEC_PIPES;
    bool started =
        g_spawn_async_with_fds(NULL, (char **)argv, NULL, flags, NULL, NULL, pid, ends[1], -1, -1, error);
    close(ends[1]);
    if (!started)
        close(ends[0]);
    *socket = ends[0];
    return started;
}

static void hang_up(void *socket) {
    shutdown(*(int *)socket, SHUT_RDWR);
}

static bool converse(int socket, const ResultQuery *query, Span result, Cancel *cancel, Deadline deadline,
                     GString *reply) {
    g_auto(CancelWatch) watch = {0};
    cancel_watch(cancel, &watch, hang_up, &socket);
    g_autoptr(GString) line = write_query(query);
    return send_all(socket, span_of(line->str), deadline) && send_all(socket, result, deadline) &&
           shutdown(socket, SHUT_WR) == 0 && receive_all(socket, reply, deadline);
}

char *query_process_run(const ResultQuery *query, Span result, Cancel *cancel, GError **error) {
    g_assert(!query->grep != !query->sql);
    int socket = -1;
    GPid pid = 0;
    if (!start(&socket, &pid, error)) {
        g_prefix_error(error, "The query could not be started: ");
        return NULL;
    }
    Deadline deadline = deadline_in(SLOWDOWN * seconds_for(result));
    g_autoptr(GString) reply = g_string_new(NULL);
    bool ended = converse(socket, query, result, cancel, deadline, reply);
    close(socket);
    kill(pid, SIGKILL);
    int status = 0;
    while (waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;

    int verdict = ended && reply->len ? reply->str[reply->len - 1] : 0;
    g_string_truncate(reply, reply->len - (verdict != 0));
    if (cancel_requested(cancel))
        fail(error, SB_ERROR_CANCELLED, "The query was cancelled.");
    else if (verdict == ANSWERED)
        return g_string_free(g_steal_pointer(&reply), FALSE);
    else if (verdict == FAILED)
        fail(error, SB_ERROR_INVALID, "%s", reply->str);
    else if (deadline_passed(deadline) || (WIFSIGNALED(status) && WTERMSIG(status) == SIGPROF))
        fail(error, SB_ERROR_TIMEOUT,
             "The query was stopped at its limit of %u s. Make it simpler: join fewer rows, and bound any "
             "recursion.",
             seconds_for(result));
    else
        fail(error, SB_ERROR_FAILED,
             "The query ended with no answer, perhaps for lack of memory. Make it simpler.");
    return NULL;
}
