#include "protocol/server_info.h"

#include "base/json/writer.h"
#include "base/text.h"

enum { MAX_MEMBER_CHARS = 500 };

char *server_info_keep(Span server_info) {
    g_autoptr(GString) out = g_string_new("{");
    for (const char *const *key = NAMES("name", "title", "description", "websiteUrl"); *key; key++) {
        g_autofree char *text = span_string(span_get(server_info, *key));
        if (!text_is_blank(text))
            write_cut(out, *key, text, MAX_MEMBER_CHARS);
    }
    return out->len > 1 ? g_strconcat(out->str, "}", NULL) : NULL;
}
