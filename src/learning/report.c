#include "learning/report.h"

#include "base/json/writer.h"
#include "base/text.h"
#include "learning/reranker.h"

enum { SHOWN_CHARS = 100 };

/* A tenant's examples, and what a running router derives from them. */
typedef struct {
    const char *tenant;
    GPtrArray *examples;
    Reranker *reranker;
    gint64 served, unserved, negatives, with_text;
} Report;

static void report_clear(Report *self) {
    g_clear_pointer(&self->examples, g_ptr_array_unref);
    g_clear_pointer(&self->reranker, reranker_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Report, report_clear)

static bool report_load(Report *self, Store *store, const ModelSet *models, GError **error) {
    self->examples = examples_read(store, self->tenant, 0, G_MAXINT64, error);
    if (!self->examples || !examples_reembed(store, models, self->examples, NULL, error))
        return false;
    self->reranker = reranker_new(network_fingerprint(models->retrieval));
    for (guint i = 0; i < self->examples->len; i++) {
        const Example *example = self->examples->pdata[i];
        reranker_teach(self->reranker, example);
        *(example->tool_id ? &self->served : &self->unserved) += 1;
        self->negatives += g_strv_length(example->rejected);
        self->with_text += example->sample.text != NULL;
    }
    return true;
}

static void write_example(GString *out, const Example *example) {
    write_object(out, NULL);
    write_string(out, "text", example->sample.text);
    write_string(out, "tool_id", example->tool_id);
    write_array(out, "rejected");
    for (char **id = example->rejected; *id; id++)
        write_string(out, NULL, *id);
    write_array_end(out);
    write_object_end(out);
}

static void write_report(GString *out, const Report *self, const char *state, guint first_listed) {
    write_object(out, NULL);
    write_string(out, "user", *self->tenant && !tenant_group(self->tenant) ? self->tenant : NULL);
    write_string(out, "group", tenant_group(self->tenant));
    write_string(out, "state", state);
    write_int(out, "served", self->served);
    write_int(out, "unserved", self->unserved);
    write_int(out, "negatives", self->negatives);
    write_int(out, "with_text", self->with_text);
    write_int(out, "usable", (gint64)reranker_size(self->reranker));
    write_int(out, "wins", reranker_sign_test(self->reranker)->wins);
    write_int(out, "losses", reranker_sign_test(self->reranker)->losses);
    write_array(out, "latest");
    for (guint i = first_listed; i < self->examples->len; i++)
        write_example(out, self->examples->pdata[i]);
    write_array_end(out);
    write_object_end(out);
}

static void print_example(GString *out, const Example *example) {
    g_autofree char *text = text_flatten(example->sample.text, SHOWN_CHARS);
    g_autofree char *rejected = g_strjoinv(", ", example->rejected);
    g_autofree char *line =
        g_strdup_printf("%s -> %s%s%s", *text ? text : "(text not kept)",
                        example->tool_id ? example->tool_id : "nothing", *rejected ? "; not " : "", rejected);
    g_autofree char *printable = text_printable(line);
    g_string_append_printf(out, "    %s\n", printable);
}

static void print_report(GString *out, const Report *self, const char *state, guint first_listed) {
    g_autofree char *name = text_printable(*self->tenant ? self->tenant : "(no user)");
    const SignTest *sign_test = reranker_sign_test(self->reranker);
    g_string_append_printf(out, "%s: %s\n", name, state);
    g_string_append_printf(out,
                           "  %u examples: %" G_GINT64_FORMAT " served by a tool, %" G_GINT64_FORMAT
                           " by none, %" G_GINT64_FORMAT " with their text, %zu usable with this model\n",
                           self->examples->len, self->served, self->unserved, self->with_text,
                           reranker_size(self->reranker));
    g_string_append_printf(out, "  of the last %zu, advice put %d right and %d wrong\n",
                           MIN(sign_test->trials, SIGN_TEST_LENGTH), sign_test->wins, sign_test->losses);
    for (guint i = first_listed; i < self->examples->len; i++)
        print_example(out, self->examples->pdata[i]);
}

bool report_append(GString *out, Store *store, const ModelSet *models, const char *tenant,
                   const ReportOptions *options, GError **error) {
    g_auto(Report) report = {.tenant = tenant};
    if (!report_load(&report, store, models, error))
        return false;
    const char *state = !options->enabled                                       ? "off"
                        : sign_test_passes(reranker_sign_test(report.reranker)) ? "applied"
                                                                                : "on trial";
    guint first_listed = report.examples->len - MIN(report.examples->len, options->latest);
    (options->json ? write_report : print_report)(out, &report, state, first_listed);
    return true;
}
