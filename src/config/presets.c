#include "config/presets.h"

#include "base/text.h"

#define MAX_PRESETS 100

static const Preset stock_rows[] = {
    {"general",
     "Quick answers with no workspace: explains, drafts, summarises a given link, looks things up in our own "
     "repositories, files and updates issues",
     "none", 5, CREDENTIAL_NONE, .routable = true, .self_serve = true},
    {"coding",
     "Changes code: fixes bugs, adds features, refactors, upgrades dependencies, and opens a pull request",
     "repo", 45, CREDENTIAL_WRITE, .routable = true},
    {"review", "Reads an existing pull request or diff and returns findings and a verdict, changing nothing",
     "repo", 25, CREDENTIAL_READ, .routable = true},
    {"ship", "Alternates coding and review until a pull request is approved", "repo", 120, CREDENTIAL_WRITE,
     .routable = false},
    {"research",
     "Searches the public web about the world outside our organisation: news, other companies, third-party "
     "docs, "
     "prices, comparisons",
     "none", 8, CREDENTIAL_NONE, .routable = true, .self_serve = true},
    {"explore",
     "Long investigation in a sandbox: runs builds, tests and benchmarks, reproduces, profiles or bisects, "
     "and "
     "reports without changing code",
     "sandbox", 120, CREDENTIAL_READ, .routable = true},
};

static const Preset *find_row(const Preset *rows, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (g_strcmp0(rows[i].name, name) == 0)
            return &rows[i];
    return NULL;
}

static char *string_or(Document *document, Span row, const char *key, const char *fallback) {
    char *text = document_string(document, row, key);
    return text ? text : g_strdup(fallback);
}

/* A row named like a default one starts from it. Takes `name`. */
static Preset read_row(Document *document, Span row, char *name) {
    static const Preset blank = {NULL, "", "none", 5, CREDENTIAL_NONE, .routable = true};
    const Preset *stock = find_row(stock_rows, G_N_ELEMENTS(stock_rows), name);
    const Preset *base = stock ? stock : &blank;
    document_only(document, row,
                  NAMES("name", "description", "machine", "credential", "max_minutes", "routable",
                        "self_serve", "examples"));
    Preset preset = {
        .name = name,
        .description = string_or(document, row, "description", base->description),
        .machine = string_or(document, row, "machine", base->machine),
        .credential = document_choice(document, row, "credential", NAMES("none", "read", "write"),
                                      (int)base->credential),
        .max_minutes = document_number(document, row, "max_minutes", base->max_minutes, 0.01, 10080),
        .routable = document_flag(document, row, "routable", base->routable),
        .self_serve = document_flag(document, row, "self_serve", base->self_serve),
        .examples = document_list(document, row, "examples"),
    };
    preset.stock = stock && g_str_equal(preset.description, stock->description);
    if (text_is_blank(preset.description))
        document_fail(document, row, "preset \"%s\" needs a \"description\"", name);
    return preset;
}

static void read_table(Presets *self, Document *document, Span table) {
    GArray *rows = g_array_new(FALSE, FALSE, sizeof(Preset));
    for (size_t i = 0; !table.data && i < G_N_ELEMENTS(stock_rows); i++) {
        Preset preset = read_row(document, table, g_strdup(stock_rows[i].name));
        g_array_append_val(rows, preset);
    }
    for (SpanIter it = span_iter(table); span_next(&it) && rows->len <= MAX_PRESETS;) {
        char *name = span_type(it.value) == SPAN_STRING ? span_string(it.value)
                                                        : string_or(document, it.value, "name", "");
        if (!text_is_http_token(name))
            document_fail(document, it.value, "a preset needs a \"name\" of one word");
        if (find_row((Preset *)rows->data, rows->len, name))
            document_fail(document, it.value, "preset \"%s\" appears twice", name);
        Preset preset = read_row(document, it.value, name);
        g_array_append_val(rows, preset);
    }
    if (!rows->len || rows->len > MAX_PRESETS)
        document_fail(document, table, "\"presets\" must have 1 to %d rows", MAX_PRESETS);
    self->count = rows->len;
    self->rows = (Preset *)g_array_free(rows, FALSE);
}

static GStrv read_allowlist(const Presets *self, Document *document, Span object, const char *key) {
    GStrv names = document_list(document, object, key);
    for (size_t i = 0; names && names[i]; i++)
        if (!presets_find(self, names[i]))
            document_fail(document, span_get(object, key), "\"%s\" names \"%s\", which is no preset", key,
                          names[i]);
    return names;
}

void presets_read(Presets *self, Document *document) {
    Span root = document_root(document);
    Span routing =
        document_section(document, root, "routing", NAMES("auto", "default", "sources", "presets", "allow"));
    read_table(self, document, document_typed(document, routing, "presets", SPAN_ARRAY));
    self->automatic = document_flag(document, routing, "auto", true);
    self->sources = document_flag(document, routing, "sources", true);
    self->default_allowlist = read_allowlist(self, document, routing, "allow");

    g_autofree char *fallback = string_or(document, routing, "default", "general");
    self->fallback = presets_find(self, fallback);
    if (!self->fallback)
        document_fail(document, routing, "the default preset \"%s\" is not in the table; set \"default\"",
                      fallback);

    self->allowlists = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_strfreev);
    for (SpanIter it = span_iter(document_map(document, root, "users")); span_next(&it);) {
        GStrv names = read_allowlist(self, document, it.value, "presets");
        if (names)
            g_hash_table_insert(self->allowlists, span_string(it.key), names);
    }
}

void presets_clear(Presets *self) {
    for (size_t i = 0; i < self->count; i++) {
        g_free(self->rows[i].name);
        g_free(self->rows[i].description);
        g_free(self->rows[i].machine);
        g_strfreev(self->rows[i].examples);
    }
    g_free(self->rows);
    g_strfreev(self->default_allowlist);
    g_clear_pointer(&self->allowlists, g_hash_table_unref);
}

const Preset *presets_find(const Presets *self, const char *name) {
    return find_row(self->rows, self->count, name);
}

char *const *presets_allowlist(const Presets *self, const char *user) {
    GStrv names = user ? g_hash_table_lookup(self->allowlists, user) : NULL;
    return names ? names : self->default_allowlist;
}

bool presets_allow(const Presets *self, const char *user, const Preset *preset) {
    char *const *names = presets_allowlist(self, user);
    return !names || list_has(names, preset->name);
}

int preset_compare(const Preset *a, const Preset *b) {
    int machine = g_str_equal(b->machine, "none") - g_str_equal(a->machine, "none");
    if (machine)
        return machine;
    if (a->credential != b->credential)
        return a->credential < b->credential ? -1 : 1;
    if (a->max_minutes != b->max_minutes)
        return a->max_minutes < b->max_minutes ? -1 : 1;
    return (a > b) - (a < b);
}
