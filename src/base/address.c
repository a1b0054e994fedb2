#include "base/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <string.h>

typedef struct addrinfo AddrInfo;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AddrInfo, freeaddrinfo)

static char *without_brackets(const char *host) {
    size_t size = strlen(host);
    return size > 2 && host[0] == '[' && host[size - 1] == ']' ? g_strndup(host + 1, size - 2)
                                                               : g_strdup(host);
}

/* `range` is written as "10.0.0.0/8". */
static bool in_range(const char *digits, const char *range) {
    g_auto(GStrv) parts = g_strsplit(range, "/", 2);
    int family = strchr(range, ':') ? AF_INET6 : AF_INET;
    unsigned char address[16];
    unsigned char base[16];
    if (inet_pton(family, digits, address) != 1 || inet_pton(family, parts[0], base) != 1)
        return false;
    for (guint64 bit = 0, bits = g_ascii_strtoull(parts[1], NULL, 10); bit < bits; bit++)
        if ((address[bit / 8] ^ base[bit / 8]) & (0x80 >> bit % 8))
            return false;
    return true;
}

bool address_is_loopback(const char *host) {
    g_autofree char *name = without_brackets(host);
    return g_ascii_strcasecmp(name, "localhost") == 0 || in_range(name, "127.0.0.0/8") ||
           in_range(name, "::1/128");
}

bool address_is_public(const char *digits) {
    static const char *const special[] = {
        "0.0.0.0/8",    "10.0.0.0/8",     "100.64.0.0/10", "127.0.0.0/8", "169.254.0.0/16", "172.16.0.0/12",
        "192.0.0.0/24", "192.168.0.0/16", "198.18.0.0/15", "224.0.0.0/3", "2001::/23",      "2002::/16",
    };
    for (size_t i = 0; i < G_N_ELEMENTS(special); i++)
        if (in_range(digits, special[i]))
            return false;
    return in_range(digits, "0.0.0.0/0") || in_range(digits, "2000::/3");
}

char *address_resolve_public(const char *host, GError **error) {
    g_autofree char *name = without_brackets(host);
    g_autoptr(AddrInfo) found = NULL;
    int code = getaddrinfo(name, NULL, &(AddrInfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0) {
        fail(error, SB_ERROR_UNAVAILABLE, "cannot resolve %s: %s", host, gai_strerror(code));
        return NULL;
    }
    g_autofree char *first = NULL;
    for (const AddrInfo *entry = found; entry; entry = entry->ai_next) {
        char digits[NI_MAXHOST] = "";
        getnameinfo(entry->ai_addr, entry->ai_addrlen, digits, sizeof digits, NULL, 0, NI_NUMERICHOST);
        if (!address_is_public(digits)) {
            fail(error, SB_ERROR_FORBIDDEN, "%s is a loopback or private address, which is not allowed here",
                 host);
            return NULL;
        }
        if (!first)
            first = g_strdup(digits);
    }
    return g_steal_pointer(&first);
}
