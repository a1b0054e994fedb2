#include "catalog/aliases.h"

#include "base/text.h"
#include "base/url.h"
#include "catalog/words.h"

#include <string.h>

enum {
    MAX_ALIAS_CHARS = 80,
    MAX_PRODUCT_WORDS = 3,
    LONGEST_BRAND = 12, /* "GitHub" is one word, but "AcmeAssetManager" is three */
    FEWEST_SHARERS = 3,
};

/* Words that any server's name or address may have. */
static bool is_generic(const char *word) {
    const char *const *generic = NAMES("mcp", "server", "servers", "modelcontextprotocol", "fastmcp", "tools",
                                       "official", "example", "remote", "local", "latest", "node", "api",
                                       "ai", "io", "com", "org", "net", "www", "localhost", "exe");
    return g_strv_contains(generic, word) || word_is_stop(word) || g_ascii_isdigit(word[*word == 'v']);
}

static void add_telling_words(GPtrArray *words, const char *name) {
    g_autofree char *cut = text_flatten(name, MAX_ALIAS_CHARS);
    g_auto(GStrv) pieces = g_strsplit_set(cut, " /@._-:", -1);
    for (char **piece = pieces; *piece; piece++) {
        g_autofree char *lower = g_utf8_strdown(*piece, -1);
        g_auto(GStrv) parts =
            words_split(strlen(lower) > LONGEST_BRAND || strstr(lower, "mcp") ? *piece : lower);
        for (char **word = parts; *word; word++)
            if (!is_generic(*word))
                g_ptr_array_add(words, g_strdup(*word));
    }
}

char *aliases_service(const Listing *listing) {
    const Product *product = &listing->product;
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    /* In "owner/name", the owner is the product only if the name says nothing. */
    const char *slash = product->name ? strrchr(product->name, '/') : NULL;
    const char *sources[] = {product->title, slash, product->name};
    for (size_t i = 0; i < G_N_ELEMENTS(sources) && !words->len; i++)
        add_telling_words(words, sources[i]);
    GString *service = g_string_new(listing->server_id);
    for (guint i = 0; i < MIN(words->len, MAX_PRODUCT_WORDS); i++)
        if (!text_spells(service->str, words->pdata[i]))
            g_string_append_printf(service, " %s", (const char *)words->pdata[i]);
    return g_string_free(service, FALSE);
}

static void add_alias(GString *aliases, const char *name) {
    g_autoptr(GPtrArray) words = g_ptr_array_new_with_free_func(g_free);
    add_telling_words(words, name);
    for (guint i = 0; i < words->len; i++)
        g_string_append_printf(aliases, "%c%s", i ? ' ' : '\n', (const char *)words->pdata[i]);
}

/* Only the host, since a path or a query may hold a key. A code host names no product. */
static void add_host(GString *aliases, const char *url, bool may_be_repository) {
    g_autoptr(GUri) uri = url ? url_parse(url) : NULL;
    if (!uri || (may_be_repository && strspn(g_uri_get_path(uri), "/") < strlen(g_uri_get_path(uri))))
        return;
    g_autofree char *host = g_strdup(g_uri_get_host(uri));
    char *top_level = strrchr(host, '.');
    if (top_level)
        *top_level = '\0';
    add_alias(aliases, host);
}

/* A package, image or program is the first argument that speaks of MCP or has an npm scope. A bridge such as
 * mcp-remote gives no words, and its URL does. */
static void add_package(GString *aliases, char *const *argv) {
    size_t before = aliases->len;
    for (char *const *arg = argv; arg && *arg && aliases->len == before; arg++) {
        g_autofree char *program = arg == argv ? g_path_get_basename(*arg) : NULL;
        const char *name = program ? program : *arg;
        if (strstr(name, "://"))
            add_host(aliases, name, true);
        else if (!strchr("-/.~", *name) && !strpbrk(name, "= ") && (*name == '@' || strstr(name, "mcp")))
            add_alias(aliases, g_str_has_prefix(name, "ghcr.io/") ? strchr(name, '/') : name);
    }
}

/* One server may hold several products, as in jira_search and confluence_search. */
static void add_prefixes(GString *aliases, const Listing *listing) {
    g_autoptr(GHashTable) counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t enough = MAX(FEWEST_SHARERS, listing->count / 4);
    for (size_t i = 0; i < listing->count; i++) {
        const char *name = listing->tools[i].name;
        char *first = g_ascii_strdown(name, (gssize)strcspn(name, "_-."));
        size_t count = GPOINTER_TO_SIZE(g_hash_table_lookup(counts, first)) + 1;
        if (count == enough &&
            !g_strv_contains(NAMES("get", "list", "create", "update", "delete", "search"), first))
            add_alias(aliases, first);
        g_hash_table_insert(counts, first, GSIZE_TO_POINTER(count));
    }
}

char *aliases_of(const ServerSpec *spec, const Listing *listing) {
    GString *aliases = g_string_new(spec->id);
    add_package(aliases, spec->argv);
    add_host(aliases, spec->url, false);
    if (listing) {
        const char *name = listing->product.name;
        /* The registry's names begin with where the code is kept. */
        add_alias(aliases, name && g_str_has_prefix(name, "io.github.") ? name + strlen("io.github.") : name);
        add_alias(aliases, listing->product.title);
        add_host(aliases, listing->product.website, true);
        add_prefixes(aliases, listing);
    }
    return g_string_free(aliases, FALSE);
}
