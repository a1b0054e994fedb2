#include "config/restrictions.h"

#include "base/json/writer.h"
#include "base/spelling.h"
#include "config/folders.h"

#include <fnmatch.h>
#include <string.h>

typedef enum {
    KEY_OTHER,
    KEY_OFF,
    KEY_ON,
    KEY_ONLY,
    KEY_ONLY_UNLESS_EMPTY,
    KEY_HIDE,
    KEY_ASK,
    KEY_TOOLS, /* an allow-list, or an object of settings */
    KEY_APPROVAL_MODE,
    KEY_SANDBOX,
} KeyKind;

/* Case and separators do not count, so "disabledTools" is also Codex's "disabled_tools". */
static const struct {
    KeyKind kind;
    const char *const *names;
} keys[] = {
    {KEY_OFF, NAMES("disabled")},
    {KEY_ON, NAMES("enabled", "isActive")},
    {KEY_ONLY, NAMES("includeTools", "includedTools", "enabledTools", "allowedTools", "allowTools",
                     "onlyTools", "toolAllowlist", "toolWhitelist")},
    {KEY_ONLY_UNLESS_EMPTY, NAMES("available_tools")},
    {KEY_HIDE,
     NAMES("excludeTools", "excludedTools", "disabledTools", "disallowedTools", "deniedTools", "denyTools",
           "blockedTools", "hiddenTools", "ignoreTools", "toolDenylist", "toolBlocklist", "toolBlacklist")},
    {KEY_ASK, NAMES("askTools")},
    {KEY_TOOLS, NAMES("tools", "toolFilter")},
    {KEY_APPROVAL_MODE, NAMES("default_tools_approval_mode")},
    {KEY_SANDBOX, NAMES("sandbox", "sandboxEnabled")},
};

typedef struct {
    Restrictions *restrictions;
    Document *document;
    const char *id;
    Span object;      /* the entry, or a rule */
    const char *file; /* that a rule came from; NULL for the entry */
    bool runs_anyway;
    GPtrArray *warnings;
} Reader;

/* Sets `meant` to the known name. A slip of spelling counts, or it would lift the restriction in silence. */
static KeyKind key_kind(const char *key, const char **meant, bool *exact) {
    const char *names[32];
    KeyKind kinds[G_N_ELEMENTS(names)];
    size_t count = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
        for (const char *const *name = keys[i].names; *name; name++) {
            g_assert(count + 1 < G_N_ELEMENTS(names));
            names[count] = *name;
            kinds[count++] = keys[i].kind;
        }
    names[count] = NULL;
    /* People comment a key out by putting a mark before it. */
    int nearest = g_ascii_isalpha(*key) ? spelling_nearest(key, names, exact) : -1;
    *meant = nearest < 0 ? NULL : names[nearest];
    return nearest < 0 ? KEY_OTHER : kinds[nearest];
}

static bool holds_any(const char *key, const char *const *words) {
    g_autofree char *lower = g_ascii_strdown(key, -1);
    while (*words && !strstr(lower, *words))
        words++;
    return *words != NULL;
}

static bool sounds_restrictive(const char *key) {
    return g_ascii_isalpha(*key) && !holds_any(key, NAMES("alwaysallow", "always_allow", "autoapprove")) &&
           holds_any(key, NAMES("allow", "deny", "denied", "block", "exclu", "includ", "only", "filter",
                                "restrict", "forbid", "permi", "disable", "whitelist", "blacklist",
                                "approval", "confirm"));
}

static void warn(Reader *r, char *text) {
    g_ptr_array_add(r->warnings, text);
}

static void cannot_honour(Reader *r, const char *what) {
    if (r->runs_anyway)
        warn(r, g_strdup_printf("%s cannot be honoured, and it runs without that", what));
    else if (!r->restrictions->unsupported)
        r->restrictions->unsupported =
            g_strdup_printf("%s cannot be honoured, so it is not started; \"ignoreUnsupported\": true in its "
                            "entry runs it anyway",
                            what);
}

/* People copy a tool's full name from wherever they saw it: files.read, files/read or mcp__files__read. */
static char *bare_pattern(const char *pattern, const char *id) {
    const char *arguments = g_str_has_suffix(pattern, ")") && *pattern != '(' ? strchr(pattern, '(') : NULL;
    g_autofree char *whole =
        g_strstrip(g_strndup(pattern, arguments ? (size_t)(arguments - pattern) : strlen(pattern)));
    const char *start = whole + (g_str_has_prefix(whole, "mcp__") ? strlen("mcp__") : 0);
    Spelling server = spelling_of(id);
    for (const char *p = start; *p && p - start < SPELLING_MAX_BYTES; p++) {
        size_t gap = g_str_has_prefix(p, "__") ? 2 : strchr("./:", *p) != NULL;
        g_autofree char *before = gap ? g_strndup(start, p - start) : NULL;
        Spelling named = spelling_of(before ? before : "");
        if (before && spelling_distance(&named, &server, 0) == 0)
            return g_strdup(p + gap);
    }
    return g_steal_pointer(&whole);
}

/* Takes `patterns`, and adds nothing if that is NULL. */
static ToolFilter *add_filter(Reader *r, FilterKind kind, const char *key, GStrv patterns) {
    if (!patterns)
        return NULL;
    GPtrArray *bare = g_ptr_array_new();
    for (char **pattern = patterns; *pattern; pattern++)
        g_ptr_array_add(bare, bare_pattern(*pattern, r->id));
    ToolFilter *filter = g_new(ToolFilter, 1);
    *filter = (ToolFilter){kind,
                           r->file ? g_strdup(r->file) : g_strdup_printf("\"%s\"", key),
                           patterns,
                           list_finish(bare),
                           document_list(r->document, r->object, "exceptTools"),
                           r->file && span_is_true(span_get(r->object, "general"))};
    g_ptr_array_add(r->restrictions->filters, filter);
    return filter;
}

static void add_one(Reader *r, FilterKind kind, const char *key, const char *tool) {
    add_filter(r, kind, key, g_strdupv((char **)NAMES(tool)));
}

/* Codex's "auto" and "approve" leave a call to our own gates. Any other mode asks for some calls at least. */
static bool mode_asks(Reader *r, Span object, const char *key) {
    g_autofree char *mode = document_string(r->document, object, key);
    return mode && !list_has((char **)NAMES("auto", "approve"), mode);
}

static void read_default_mode(Reader *r, const char *key) {
    if (!mode_asks(r, r->object, key))
        return;
    GPtrArray *own = g_ptr_array_new();
    for (SpanIter it = span_iter(span_get(r->object, "tools")); it.in_object && span_next(&it);)
        if (span_is_given(span_get(it.value, "approval_mode")))
            g_ptr_array_add(own, span_string(it.key));
    ToolFilter *filter = add_filter(r, FILTER_ASK, key, g_strdupv((char **)NAMES("*")));
    g_strfreev(filter->except);
    filter->except = list_finish(own);
}

/* Each member is a tool with its settings, or a list such as "include". */
static void read_tool_settings(Reader *r, const char *key, Span settings) {
    for (SpanIter it = span_iter(settings); span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        SpanType type = span_type(it.value);
        if (type == SPAN_ARRAY && holds_any(name, NAMES("exclu", "den", "block", "dis", "black"))) {
            add_filter(r, FILTER_HIDE, key, document_list(r->document, settings, name));
        } else if (type == SPAN_ARRAY && holds_any(name, NAMES("inclu", "allow", "enable", "white"))) {
            add_filter(r, FILTER_ONLY, key, document_list(r->document, settings, name));
        } else if (type != SPAN_OBJECT && type != SPAN_BOOL) {
            g_autofree char *what = g_strdup_printf("\"%s\" under \"%s\"", name, key);
            cannot_honour(r, what);
        } else if (span_is_false(it.value) || !document_flag(r->document, it.value, "enabled", true) ||
                   document_flag(r->document, it.value, "disabled", false)) {
            add_one(r, FILTER_HIDE, key, name);
        } else if (mode_asks(r, it.value, "approval_mode")) {
            add_one(r, FILTER_ASK, key, name);
        }
    }
}

static void read_tools(Reader *r, const char *key, Span value) {
    SpanIter first = span_iter(value);
    if (span_type(value) == SPAN_OBJECT)
        read_tool_settings(r, key, value);
    else if (span_next(&first) && span_type(first.value) == SPAN_OBJECT)
        warn(r, g_strdup_printf("\"%s\" is ignored, since it describes tools; \"includeTools\" limits them",
                                key));
    else if (!span_is_string(value, "*"))
        add_filter(r, FILTER_ONLY, key, document_list(r->document, r->object, key));
}

static void read_unknown(Reader *r, const char *key, Span value) {
    SpanIter items = span_iter(value);
    bool is_empty = span_type(value) >= SPAN_ARRAY && !span_next(&items);
    bool is_ours = spelling_nearest(key, NAMES("governance"), NULL) == 0;
    if (is_empty || !(is_ours || sounds_restrictive(key)))
        return;
    g_autofree char *what = g_strdup_printf("its \"%s\"", key);
    if (is_ours || holds_any(key, NAMES("tool")))
        cannot_honour(r, what);
    else
        warn(r, g_strdup_printf("%s is not honoured", what));
}

static void read_member(Reader *r, const char *key, Span value) {
    const char *meant = NULL;
    bool exact = false;
    KeyKind kind = key_kind(key, &meant, &exact);
    if (meant && !exact)
        warn(r, g_strdup_printf("\"%s\" is read as \"%s\"", key, meant));
    SpanIter items = span_iter(value);
    switch (kind) {
    case KEY_OFF:
    case KEY_ON:
        r->restrictions->off |=
            document_flag(r->document, r->object, key, kind == KEY_ON) == (kind == KEY_OFF);
        break;
    case KEY_ONLY_UNLESS_EMPTY:
    case KEY_ONLY:
        if (kind == KEY_ONLY || span_type(value) != SPAN_ARRAY || span_next(&items))
            add_filter(r, FILTER_ONLY, key, document_list(r->document, r->object, key));
        break;
    case KEY_HIDE:
    case KEY_ASK:
        add_filter(r, kind == KEY_HIDE ? FILTER_HIDE : FILTER_ASK, key,
                   document_list(r->document, r->object, key));
        break;
    case KEY_TOOLS:
        read_tools(r, key, value);
        break;
    case KEY_APPROVAL_MODE:
        read_default_mode(r, key);
        break;
    case KEY_SANDBOX:
        if (!span_is_false(value) && !span_is_false(span_get(r->object, "sandboxEnabled")))
            cannot_honour(r, "its sandbox");
        break;
    case KEY_OTHER:
        read_unknown(r, key, value);
    }
}

static void read_object(Reader *r) {
    for (SpanIter it = span_iter(r->object); it.in_object && span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        if (span_is_given(it.value))
            read_member(r, key, it.value);
    }
}

static void filter_free(void *data) {
    ToolFilter *self = data;
    g_free(self->source);
    g_strfreev(self->patterns);
    g_strfreev(self->bare);
    g_strfreev(self->except);
    g_free(self);
}

static bool runs_anyway(Span entry) {
    return span_is_true(span_get(entry, "ignoreUnsupported"));
}

void restrictions_read(Restrictions *self, Document *document, const char *id, Span entry,
                       GPtrArray *warnings) {
    *self = (Restrictions){.filters = g_ptr_array_new_with_free_func(filter_free)};
    read_object(&(Reader){self, document, id, entry, NULL, runs_anyway(entry), warnings});
}

static bool applies_here(Span rule) {
    g_autofree char *folder = span_string(span_get(rule, "folder"));
    g_auto(GStrv) current = folder ? folders_current() : NULL;
    for (char **here = current; here && *here; here++)
        if (folders_same(*here, folder))
            return true;
    return !folder;
}

void restrictions_add_rules(Restrictions *self, const char *id, Span entry, Span rules, GPtrArray *warnings) {
    for (SpanIter it = span_iter(rules); span_next(&it);) {
        if (!applies_here(it.value))
            continue;
        g_autoptr(GError) error = NULL;
        g_autoptr(Document) document = document_parse(NULL, it.value.data, it.value.size, &error);
        g_autofree char *file = span_string(span_get(it.value, "file"));
        g_autofree char *unsupported = span_string(span_get(it.value, "unsupported"));
        Reader reader = {self, document, id, {0}, file ? file : "a rule", runs_anyway(entry), warnings};
        if (document) {
            reader.object = document_root(document);
            read_object(&reader);
            document_check(document, &error);
        }
        g_autofree char *broken =
            error ? g_strdup_printf("a rule in %s (%s)", reader.file, error->message) : NULL;
        if (unsupported || broken)
            cannot_honour(&reader, broken ? broken : unsupported);
    }
}

void restrictions_clear(Restrictions *self) {
    g_clear_pointer(&self->unsupported, g_free);
    g_clear_pointer(&self->filters, g_ptr_array_unref);
}

bool restrictions_copy(GString *out, Span entry, bool tools_only) {
    size_t before = out->len;
    for (SpanIter it = span_iter(entry); it.in_object && span_next(&it);) {
        g_autofree char *key = span_string(it.key);
        const char *meant = NULL;
        KeyKind kind = key_kind(key, &meant, NULL);
        bool says_on = kind == KEY_ON ? span_is_true(it.value) : kind == KEY_OFF && span_is_false(it.value);
        bool of_server = kind == KEY_OFF || kind == KEY_ON || kind == KEY_SANDBOX;
        if (kind != KEY_OTHER && !says_on && !(tools_only && of_server))
            write_span(out, key, it.value);
    }
    return out->len > before;
}

bool pattern_is_glob(const char *pattern) {
    return strpbrk(pattern, "*?[") != NULL;
}

bool pattern_matches(const char *pattern, const char *name, bool loosely) {
    if (g_str_equal(pattern, name) ||
        (pattern_is_glob(pattern) && fnmatch(pattern, name, loosely ? FNM_CASEFOLD : 0) == 0))
        return true;
    if (!loosely)
        return false;
    if (strpbrk(pattern, "^$|") || strstr(pattern, ".*") || strstr(pattern, ".+")) {
        g_autofree char *whole = g_strdup_printf(*pattern == '^' ? "%s" : "^(?:%s)$", pattern);
        return g_regex_match_simple(whole, name, G_REGEX_CASELESS, 0);
    }
    if (pattern_is_glob(pattern))
        return false;
    Spelling a = spelling_of(pattern), b = spelling_of(name);
    return a.size && a.size == b.size && memcmp(a.text, b.text, a.size) == 0;
}

bool filter_pattern_matches(const ToolFilter *self, size_t index, const char *tool) {
    /* A tool's own name may start with its server's. */
    return pattern_matches(self->bare[index], tool, self->kind != FILTER_ONLY) ||
           pattern_matches(self->patterns[index], tool, false);
}

static bool filter_names(const ToolFilter *self, const char *tool) {
    for (char **pattern = self->except; pattern && *pattern; pattern++)
        if (pattern_matches(*pattern, tool, false))
            return false;
    for (size_t i = 0; self->patterns[i]; i++)
        if (filter_pattern_matches(self, i, tool))
            return true;
    return false;
}

static bool any_filter(const Restrictions *self, FilterKind kind, const char *tool, bool names_it) {
    for (guint i = 0; i < self->filters->len; i++) {
        const ToolFilter *filter = self->filters->pdata[i];
        if (filter->kind == kind && filter_names(filter, tool) == names_it)
            return true;
    }
    return false;
}

bool restrictions_hide(const Restrictions *self, const char *tool) {
    return any_filter(self, FILTER_HIDE, tool, true) || any_filter(self, FILTER_ONLY, tool, false);
}

bool restrictions_ask(const Restrictions *self, const char *tool) {
    return any_filter(self, FILTER_ASK, tool, true);
}
