#include "http/bind.h"

#include "base/address.h"
#include "base/platform.h"
#include "base/sync.h"
#include "mcp/limits.h"

#include <errno.h>
#include <netdb.h>
#include <poll.h>
#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#ifdef HAVE_SOCKET_FILTER
#include <linux/filter.h>
#include <netinet/tcp.h>
#endif

#define HANDSHAKE_MICROS 10000
#define DRY_SECONDS 2

typedef struct addrinfo AddrInfo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddrInfo, freeaddrinfo)

static AddrInfo *resolve(const char *address, GError **error) {
    const char *colon = strrchr(address, ':');
    const char *port = colon ? colon + 1 : address;
    if (!g_ascii_string_to_unsigned(port, 10, 0, G_MAXUINT16, NULL, NULL)) {
        fail(error, SB_ERROR_USAGE, "'%s' is not an address such as 127.0.0.1:7700", address);
        return NULL;
    }
    g_autofree char *host = colon ? g_strndup(address, colon - address) : g_strdup("");
    g_strstrip(g_strdelimit(host, "[]", ' '));
    /* "localhost" may resolve to ::1 first, where clients that try 127.0.0.1 would find nothing. */
    const char *name = !*host || g_str_equal(host, "localhost") ? "127.0.0.1" : host;
    AddrInfo *found = NULL;
    int code = getaddrinfo(name, port, &(AddrInfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0)
        fail(error, SB_ERROR_FAILED, "cannot listen on %s: %s", address, gai_strerror(code));
    return code == 0 ? found : NULL;
}

bool bind_address(const char *address, Bound *bound, GError **error) {
    g_autoptr(AddrInfo) found = resolve(address, error);
    if (!found)
        return false;
    int fd = socket(found->ai_family, SOCK_STREAM, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, found->ai_addr, found->ai_addrlen) != 0 || listen(fd, MAX_CONNECTIONS) != 0 ||
        getsockname(fd, found->ai_addr, &found->ai_addrlen) != 0) {
        fail(error, SB_ERROR_FAILED, "cannot listen on %s: %s", address, g_strerror(errno));
        if (fd >= 0)
            close(fd);
        return false;
    }
    platform_prepare_socket(fd);
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    getnameinfo(found->ai_addr, found->ai_addrlen, host, sizeof host, port, sizeof port,
                NI_NUMERICHOST | NI_NUMERICSERV);
    *bound = (Bound){fd, (int)g_ascii_strtoll(port, NULL, 10), address_is_loopback(host),
                     g_strdup_printf(strchr(host, ':') ? "http://[%s]:%s" : "http://%s:%s", host, port)};
    return true;
}

/* There is no call to stop listening and keep the queue, so a filter drops SYNs. Their clients send them
 * again in a second, and are refused then, before any request is out. Without the filter, a client that
 * connects in the last instant may be reset. */
void listen_drain(int socket) {
#ifdef HAVE_SOCKET_FILTER
    struct sock_filter drop_syn[] = {
        BPF_STMT(BPF_LD | BPF_B | BPF_ABS, offsetof(struct tcphdr, th_flags)),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, TH_SYN, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, 0),
        BPF_STMT(BPF_RET | BPF_K, G_MAXUINT32),
    };
    struct sock_fprog filter = {G_N_ELEMENTS(drop_syn), drop_syn};
    setsockopt(socket, SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
#endif
    Deadline deadline = deadline_in(DRY_SECONDS);
    do
        g_usleep(HANDSHAKE_MICROS);
    while (poll(&(struct pollfd){socket, POLLIN, 0}, 1, 0) > 0 && !deadline_passed(deadline));
}
