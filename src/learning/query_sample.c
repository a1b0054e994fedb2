#include "learning/query_sample.h"

#include "base/json/writer.h"
#include "base/text.h"

#include <string.h>

QuerySample query_sample_copy(const QuerySample *self) {
    QuerySample copy = {
        .text = g_strdup(self->text), .is_step = self->is_step, .option_count = self->option_count};
    query_sample_set_vector(&copy, self->encoder, self->vector);
    for (size_t i = 0; i < self->option_count; i++) {
        copy.options[i] = self->options[i];
        copy.options[i].tool_id = g_strdup(self->options[i].tool_id);
    }
    return copy;
}

void query_sample_clear(QuerySample *self) {
    g_free(self->encoder);
    g_free((void *)self->vector.values);
    g_free(self->text);
    for (size_t i = 0; i < self->option_count; i++)
        g_free(self->options[i].tool_id);
}

void query_sample_set_vector(QuerySample *self, const char *encoder, Vector vector) {
    g_free(self->encoder);
    g_free((void *)self->vector.values);
    self->encoder = g_strdup(encoder);
    self->vector = (Vector){g_memdup2(vector.values, vector.width), vector.width, vector.step};
}

size_t query_sample_rank(const QuerySample *self, const char *tool_id) {
    for (size_t i = 0; i < self->option_count; i++)
        if (g_str_equal(self->options[i].tool_id, tool_id))
            return i;
    return MAX_OPTIONS;
}

/* Takes `json`. */
static SqlValue json_value(GString *json, GPtrArray *scratch) {
    write_array_end(json);
    char *text = g_string_free(json, FALSE);
    g_ptr_array_add(scratch, text);
    return SQL_TEXT(text);
}

static Span json_column(SqlRows *rows, int column) {
    const char *text = sql_text(rows, column);
    Span value = {0};
    return text && span_parse(text, strlen(text), &value, NULL) ? value : (Span){0};
}

void query_sample_values(const QuerySample *self, GPtrArray *scratch,
                         SqlValue values[QUERY_SAMPLE_COLUMN_COUNT]) {
    GString *options = g_string_new("[");
    for (size_t i = 0; i < self->option_count; i++) {
        write_object(options, NULL);
        write_string(options, "id", self->options[i].tool_id);
        write_double(options, "fit", self->options[i].fit);
        write_double(options, "odds", self->options[i].odds);
        write_object_end(options);
    }
    values[0] = SQL_TEXT(self->encoder);
    values[1] = self->vector.width ? SQL_BLOB(self->vector.values, self->vector.width) : SQL_NULL;
    values[2] = SQL_REAL(self->vector.step);
    values[3] = SQL_TEXT(self->text);
    values[4] = SQL_INT(self->is_step);
    values[5] = json_value(options, scratch);
}

QuerySample query_sample_read(SqlRows *rows, int first_column) {
    QuerySample self = {.text = g_strdup(sql_text(rows, first_column + 3)),
                        .is_step = sql_int(rows, first_column + 4) != 0};
    Vector vector = {.step = (float)sql_real(rows, first_column + 2)};
    vector.values = sql_blob(rows, first_column + 1, &vector.width);
    query_sample_set_vector(&self, sql_text(rows, first_column), vector);
    SpanIter it = span_iter(json_column(rows, first_column + 5));
    while (self.option_count < MAX_OPTIONS && span_next(&it)) {
        Option option = {span_string(span_get(it.value, "id")),
                         (float)span_number(span_get(it.value, "fit"), 0),
                         (float)span_number(span_get(it.value, "odds"), 0)};
        if (option.tool_id)
            self.options[self.option_count++] = option;
    }
    return self;
}

SqlValue ids_value(char *const *ids, GPtrArray *scratch) {
    GString *json = g_string_new("[");
    for (; ids && *ids; ids++)
        write_string(json, NULL, *ids);
    return json_value(json, scratch);
}

GStrv ids_read(SqlRows *rows, int column) {
    GPtrArray *ids = g_ptr_array_new();
    for (SpanIter it = span_iter(json_column(rows, column)); span_next(&it);)
        if (span_type(it.value) == SPAN_STRING)
            g_ptr_array_add(ids, span_string(it.value));
    return list_finish(ids);
}
