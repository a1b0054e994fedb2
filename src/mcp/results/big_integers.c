#include "mcp/results/big_integers.h"

#include <math.h>
#include <string.h>

#define DIGITS "0123456789"
#define LIMB_BASE 1000000000
#define MAX_REMEMBERED                                                                   \
    4000000 /* more than a result can hold; a running total that passes it gives strings \
             */
enum { LIMB_DIGITS = 9, LIMBS = 16, MAX_SUMMED_DIGITS = (LIMBS - 2) * LIMB_DIGITS, ESCAPE_BYTES = 6 };

static bool is_big(const char *text, size_t size) {
    bool negative = size && *text == '-';
    const char *limit = negative ? "-9223372036854775808" : "9223372036854775807";
    if (size < strlen(limit) || text[negative] == '0')
        return false;
    for (size_t i = negative; i < size; i++)
        if (!g_ascii_isdigit(text[i]))
            return false;
    return size > strlen(limit) || memcmp(text, limit, size) > 0;
}

static int compare(G_GNUC_UNUSED void *data, int a_size, const void *a, int b_size, const void *b) {
    int order = memcmp(a, b, MIN(a_size, b_size));
    int a_sign = !is_big(a, a_size) ? 2 : *(const char *)a == '-' ? -1 : 1;
    int b_sign = !is_big(b, b_size) ? 2 : *(const char *)b == '-' ? -1 : 1;
    if (a_sign != b_sign)
        return a_sign - b_sign;
    if (a_sign == 2) /* other texts, which come last */
        return order ? order : a_size - b_size;
    return a_sign * (a_size != b_size ? a_size - b_size : order);
}

/* Carries wait until the end: a limb has room for more rows than a query has time for. */
typedef struct {
    gint64 limbs[LIMBS];  /* least first, each of either sign */
    double rounded, lost; /* for when some term is no integer: the whole sum, and its error (Neumaier) */
    gint64 terms, fractions;
} Sum;

static void add_term(sqlite3_context *context, sqlite3_value *value, int sign) {
    Sum *sum = sqlite3_aggregate_context(context, sizeof *sum);
    int type = sqlite3_value_type(value);
    if (!sum || type == SQLITE_NULL)
        return;
    const char *text = type == SQLITE_TEXT ? (const char *)sqlite3_value_text(value) : NULL;
    size_t size = text ? strlen(text) : 0;
    if (text && is_big(text, size) && size <= MAX_SUMMED_DIGITS) {
        gint64 *limb = sum->limbs;
        gint64 unit = 1;
        for (const char *p = text + size; p > text && g_ascii_isdigit(*--p);) {
            *limb += (*text == '-' ? -sign : sign) * unit * (*p - '0');
            unit = unit * 10 == LIMB_BASE ? 1 : unit * 10;
            limb += unit == 1;
        }
    } else if (sqlite3_value_numeric_type(value) == SQLITE_INTEGER) {
        gint64 *limb = sum->limbs;
        for (gint64 rest = sqlite3_value_int64(value); rest; rest /= LIMB_BASE)
            *limb++ += sign * (rest % LIMB_BASE);
    } else {
        sum->fractions += sign;
    }
    sum->terms += sign;
    double term = sign * sqlite3_value_double(value);
    double total = sum->rounded + term;
    sum->lost += fabs(sum->rounded) >= fabs(term) ? sum->rounded - total + term : term - total + sum->rounded;
    sum->rounded = total;
}

static void sum_step(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values) {
    add_term(context, values[0], 1);
}

static void sum_undo(sqlite3_context *context, G_GNUC_UNUSED int count, sqlite3_value **values) {
    add_term(context, values[0], -1);
}

/* Carries `sign` times the sum into `limbs`. False if that is negative. */
static bool carry(const Sum *sum, int sign, gint64 limbs[LIMBS]) {
    gint64 carried = 0;
    for (int i = 0; i < LIMBS; i++) {
        gint64 total = sign * sum->limbs[i] + carried;
        limbs[i] = (total % LIMB_BASE + LIMB_BASE) % LIMB_BASE;
        carried = (total - limbs[i]) / LIMB_BASE;
    }
    return carried >= 0;
}

static void sum_result(sqlite3_context *context) {
    const Sum *sum = sqlite3_aggregate_context(context, 0);
    if (!sum || !sum->terms)
        return;
    if (sum->fractions) {
        sqlite3_result_double(context, isfinite(sum->rounded) ? sum->rounded + sum->lost : sum->rounded);
        return;
    }
    gint64 limbs[LIMBS];
    bool negative = !carry(sum, 1, limbs) && carry(sum, -1, limbs);
    int top = LIMBS - 1;
    while (top && !limbs[top])
        top--;
    g_autoptr(GString) text = g_string_new(negative ? "-" : "");
    for (int i = top; i >= 0; i--)
        g_string_append_printf(text, "%0*d", i == top ? 1 : LIMB_DIGITS, (int)limbs[i]);
    if (!is_big(text->str, text->len)) {
        sqlite3_result_int64(context, g_ascii_strtoll(text->str, NULL, 10));
        return;
    }
    BigIntegers *self = sqlite3_user_data(context);
    if (g_hash_table_size(self->numbers) < MAX_REMEMBERED)
        g_hash_table_add(self->numbers, g_strdup(text->str));
    sqlite3_result_text(context, g_strdup(text->str), -1, g_free);
}

void big_integers_init(BigIntegers *self, sqlite3 *db) {
    *self = (BigIntegers){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                          g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    sqlite3_create_collation(db, BIG_INTEGER_ORDER, SQLITE_UTF8, NULL, compare);
    sqlite3_create_window_function(db, "sum", 1, SQLITE_UTF8, self, sum_step, sum_result, sum_result,
                                   sum_undo, NULL);
}

void big_integers_clear(BigIntegers *self) {
    g_hash_table_unref(self->numbers);
    g_hash_table_unref(self->strings);
}

char *big_integers_hide(BigIntegers *self, Span json) {
    GString *out = g_string_sized_new(json.size);
    const char *copied = json.data;
    const char *end = json.data + json.size;
    for (const char *p = json.data; p < end;) {
        const char *start = p++;
        if (*start == '"') {
            while (*p != '"')
                p += *p == '\\' ? 2 : 1;
            if (is_big(start + 1, p - start - 1))
                g_hash_table_add(self->strings, g_strndup(start + 1, p - start - 1));
            p++;
        } else if (*start == '-' || g_ascii_isdigit(*start)) {
            while (p < end && (g_ascii_isalnum(*p) || strchr("+-.", *p)))
                p++;
            if (!is_big(start, p - start))
                continue;
            g_hash_table_add(self->numbers, g_strndup(start, p - start));
            g_string_append_len(out, copied, start - copied);
            g_string_append_printf(out, "\"\\u%04x%.*s\"", *start, (int)(p - start - 1), start + 1);
            copied = p;
        }
    }
    return g_string_free(g_string_append_len(out, copied, end - copied), FALSE);
}

bool big_integers_has(const BigIntegers *self, const char *text) {
    return is_big(text, strlen(text)) && g_hash_table_contains(self->numbers, text) &&
           !g_hash_table_contains(self->strings, text);
}

char *big_integers_restore(const BigIntegers *self, const char *text, bool json) {
    GString *out = g_string_new(NULL);
    const char *copied = text;
    for (const char *p = text; g_hash_table_size(self->numbers) && (p = strchr(p, '"')); p++) {
        bool hidden =
            g_str_has_prefix(p, "\"\\u002d") || (g_str_has_prefix(p, "\"\\u003") && g_ascii_isdigit(p[6]));
        const char *digits = hidden ? p + 1 + ESCAPE_BYTES : p + 1 + (p[1] == '-');
        const char *end = digits + strspn(digits, DIGITS);
        if (*end != '"' || end[1] == ':' || (p > text && p[-1] == '\\') || (!hidden && !json))
            continue;
        g_autofree char *number = span_string((Span){p, end + 1 - p});
        if (hidden ? !g_hash_table_contains(self->numbers, number) : !big_integers_has(self, number))
            continue;
        g_string_append(g_string_append_len(out, copied, p - copied), number);
        copied = end + 1;
        p = end;
    }
    return g_string_free(g_string_append(out, copied), FALSE);
}

bool big_integers_check_sql(const BigIntegers *self, const char *sql, GError **error) {
    for (const char *p = sql; g_hash_table_size(self->numbers) && *p;) {
        const char *start = p++;
        if (strchr("'\"", *start)) {
            p += strcspn(p, (char[]){*start, 0});
            p += *p != '\0';
        } else if (g_ascii_isalnum(*start)) {
            while (g_ascii_isalnum(*p) || *p == '.' || *p == '_')
                p++;
            if (is_big(start, p - start))
                return fail(
                    error, SB_ERROR_INVALID,
                    "SQL would round %.*s. Integers past 64 bits are text here, so put it in 'quotes'.",
                    (int)MIN(p - start, 100), start);
        }
    }
    return true;
}
