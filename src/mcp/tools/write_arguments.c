#include "mcp/tools/write_arguments.h"

#include "base/text.h"
#include "catalog/word_lists.h"
#include "catalog/words.h"

#include <string.h>

enum { MAX_NAME_CHARS = 100, MAX_DESCRIPTION_CHARS = 1000, MAX_EXTENSION_BYTES = 8 };

/* In a parameter's name, as in `output_dir` or `saveAs`. */
static const char *const outward[] = {"output",      "outputs", "out",      "save",  "dest",
                                      "destination", "dst",     "export",   "write", "dump",
                                      "store",       "persist", "download", "to",    NULL};
static const char *const places[] = {"path",     "paths",    "file",   "files", "filename", "filenames",
                                     "filepath", "pathname", "fname",  "dir",   "dirname",  "directory",
                                     "folder",   "disk",     "bucket", NULL};
static const char *const saving_verbs[] = {"save",      "saves",      "saving", "write",   "writes",
                                           "writing",   "dump",       "dumps",  "persist", "persists",
                                           "overwrite", "overwrites", NULL};
/* These say a write only beside "to" or "be": "the file to download" is read, and so is "a saved file". */
static const char *const sending_verbs[] = {"export", "exports", "download", "downloads", "store",   "stores",
                                            "output", "outputs", "redirect", "append",    "appends", "copy",
                                            "put",    "extract", "record",   NULL};
static const char *const participles[] = {"saved",      "written",  "overwritten", "exported",
                                          "downloaded", "dumped",   "stored",      "created",
                                          "placed",     "appended", NULL};
static const char *const reading_verbs[] = {"read",   "open",    "load",     "parse", "analyze", "analyse",
                                            "search", "inspect", "compare",  "list",  "view",    "check",
                                            "scan",   "tail",    "validate", NULL};
/* In a tool's name: it makes something that is commonly put in a file. */
static const char *const making[] = {"screenshot", "snapshot", "capture", "export",   "render", "dump",
                                     "save",       "print",    "record",  "download", NULL};

/* What a description says of a parameter. */
enum { DESCRIBED = 1, SAYS_WRITE = 2, SAYS_READ = 4, SAYS_PLACE = 8, REQUIRED = 16 };

typedef struct {
    const Tool *tool;
    GHashTable *said; /* a parameter's name to those bits */
    bool makes_file;  /* the tool's own words say that it saves, or makes something to save */
    bool about_files;
} Search;

static GStrv split(const char *text, size_t max_chars) {
    g_autofree char *cut = text_cut(text ? text : "", max_chars);
    return words_split(cut);
}

static bool says_write_at(char *const *words, size_t i) {
    const char *word = words[i];
    const char *before = i ? words[i - 1] : NULL;
    const char *after = words[i + 1];
    if (is_one_of(word, saving_verbs))
        return true;
    if (is_one_of(word, participles))
        return is_one_of(before, NAMES("be")) || is_one_of(after, NAMES("to", "into", "here", "there"));
    if (is_one_of(word, NAMES("output", "destination")) && (is_one_of(after, places) || !after))
        return true;
    if (is_one_of(word, NAMES("store", "create")) && is_one_of(before, NAMES("to")))
        return true;
    return is_one_of(word, sending_verbs) && ((i >= 2 && g_str_equal(words[i - 2], "where")) ||
                                              has_one_of(words + i, NAMES("to", "into", "here")));
}

static int read_description(const char *text) {
    g_auto(GStrv) words = split(text, MAX_DESCRIPTION_CHARS);
    int said = words[0] ? DESCRIBED : 0;
    for (size_t i = 0; words[i]; i++) {
        /* "The output file to read" names what something else wrote. */
        if (i && g_str_equal(words[i - 1], "to") && is_one_of(words[i], reading_verbs) &&
            !has_one_of(words, saving_verbs) && !has_one_of(words + i, participles))
            return DESCRIBED | SAYS_READ;
        /* And "the path of the file to download" names what is fetched. */
        if (i && g_str_equal(words[i - 1], "to") && is_one_of(words[i], NAMES("download", "export")) &&
            !words[i + 1] && !(said & SAYS_WRITE) && has_one_of(words, NAMES("of")))
            return DESCRIBED | SAYS_READ;
        said |= says_write_at(words, i) * SAYS_WRITE | is_one_of(words[i], places) * SAYS_PLACE;
    }
    return said;
}

static void note(Search *self, Span name, int said) {
    char *key = span_string(name);
    if (key)
        g_hash_table_replace(self->said, key,
                             GINT_TO_POINTER(GPOINTER_TO_INT(g_hash_table_lookup(self->said, key)) | said));
}

/* Parameters are known by name alone, wherever they stand. That follows `$ref`, `anyOf` and `items` without
 * resolving them, and where two share a name, the one that writes speaks for both. */
static void read_schema(Search *self, Span schema) {
    for (SpanIter it = span_iter(schema); span_next(&it);) {
        bool properties = span_is_string(it.key, "properties");
        bool required = span_is_string(it.key, "required");
        for (SpanIter each = span_iter(it.value); (properties || required) && span_next(&each);) {
            g_autofree char *text = span_string(span_get(each.value, "description"));
            note(self, required ? each.value : each.key, required ? REQUIRED : read_description(text));
        }
        read_schema(self, it.value);
    }
}

/* Left until an argument needs it, so that a call with none costs nothing. */
static void read_tool(Search *self) {
    if (self->said)
        return;
    self->said = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    read_schema(self, self->tool->input_schema);
    g_auto(GStrv) name = split(self->tool->name, MAX_NAME_CHARS);
    int said = read_description(self->tool->description);
    self->makes_file = said & SAYS_WRITE || (has_one_of(name, making) && !has_one_of(name, reading_verbs));
    self->about_files = has_one_of(name, places) || has_one_of(name, NAMES("read")) || said & SAYS_PLACE;
}

static bool looks_like_path(const char *text) {
    const char *dot = strrchr(text, '.');
    bool extension = dot && g_ascii_isalpha(dot[1]) && strlen(dot) <= MAX_EXTENSION_BYTES;
    return !g_str_has_prefix(text, "http") && !strchr(text, '@') &&
           (extension || strchr("/~.", *text) || strchr(text, '\\') ||
            (strchr(text, '/') && !strchr(text, ' ')));
}

/* The words of a parameter's name, with `outfile` and `savepath` as two. */
static GStrv split_name(const char *name) {
    g_auto(GStrv) words = split(name, MAX_NAME_CHARS);
    for (const char *const *start = outward; words[0] && !words[1] && *start; start++)
        if (g_str_has_prefix(words[0], *start) && is_one_of(words[0] + strlen(*start), places))
            return g_strdupv((char **)NAMES(*start, words[0] + strlen(*start)));
    return g_steal_pointer(&words);
}

/* The last word says what a parameter is: `output_file` is a place, and `output_file_type` is not. */
static bool names_place(char *const *words) {
    guint count = g_strv_length((char **)words);
    if (count > 1 && is_one_of(words[count - 1], NAMES("name", "prefix", "template")))
        count--;
    return count && is_one_of(words[count - 1], places);
}

typedef struct {
    const char *name;
    GStrv words;
    bool outward; /* by its own name, or that of an object around it */
} Parameter;

static bool text_writes(Search *self, const Parameter *parameter, const char *text) {
    char *const *words = parameter->words;
    if (has_one_of(words, NAMES("method", "verb")))
        for (const char *const *method = NAMES("POST", "PUT", "PATCH", "DELETE"); *method; method++)
            if (g_ascii_strcasecmp(text, *method) == 0)
                return true;
    bool place = names_place(words);
    if (!place && has_one_of(words, NAMES("format", "type", "id", "url")))
        return false;
    bool path = looks_like_path(text);
    read_tool(self);
    int said = GPOINTER_TO_INT(g_hash_table_lookup(self->said, parameter->name));
    if (said & SAYS_WRITE)
        return place || said & SAYS_PLACE ||
               (path && (parameter->outward || has_one_of(words, NAMES("name", "target", "location"))));
    if (said & SAYS_READ)
        return false;
    /* A diff or a conversion takes a `to` with a slash in it, so that word alone says too little. */
    if (parameter->outward)
        return place || has_one_of(words, saving_verbs) ||
               (path && (!is_one_of(words[0], NAMES("to")) || self->makes_file));
    if (!place || has_one_of(words, NAMES("input", "source", "src", "from", "remote", "url")))
        return false;
    /* A tool that reads a file cannot do without its name, so an optional one is more likely for the result.
     */
    if (self->makes_file)
        return !(said & REQUIRED) || !self->about_files || has_one_of(words, NAMES("local", "target"));
    return !(said & (REQUIRED | DESCRIBED)) && !self->about_files &&
           has_one_of(words, NAMES("filename", "name"));
}

static bool switch_writes(Search *self, const Parameter *parameter) {
    if (has_one_of(parameter->words, NAMES("no", "skip", "include")))
        return false;
    if (has_one_of(parameter->words, saving_verbs) || (parameter->outward && names_place(parameter->words)))
        return true;
    read_tool(self);
    int said = GPOINTER_TO_INT(g_hash_table_lookup(self->said, parameter->name));
    return said & SAYS_WRITE && said & SAYS_PLACE;
}

static char *search_value(Search *self, const Parameter *parameter, Span value) {
    g_autofree char *text = span_string(value);
    if (text ? *text && text_writes(self, parameter, text)
             : span_is_true(value) && switch_writes(self, parameter))
        return g_strdup(parameter->name);
    /* Some servers take a string that holds an object for that object. */
    if (text && !span_parse(text, strlen(text), &value, NULL))
        return NULL;
    /* Every member is looked at, since backends differ on which of two with one name counts. */
    char *found = NULL;
    for (SpanIter it = span_iter(value); !found && span_next(&it);) {
        g_autofree char *name = span_string(it.key);
        g_auto(GStrv) words = name && !g_str_equal(name, "$result") ? split_name(name) : NULL;
        Parameter member = *parameter; /* an array's items go by its name, and so does a kept result */
        if (words)
            member = (Parameter){name, words, parameter->outward || has_one_of(words, outward)};
        found = search_value(self, &member, it.value);
    }
    return found;
}

char *write_argument_find(const Tool *tool, Span args) {
    g_assert(span_type(args) == SPAN_OBJECT);
    Search self = {.tool = tool};
    char *found = search_value(&self, &(Parameter){"", (char *[]){NULL}, false}, args);
    g_clear_pointer(&self.said, g_hash_table_unref);
    return found;
}
