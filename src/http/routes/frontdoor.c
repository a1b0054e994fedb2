/* POST /route: the front door. */
#include "auth/audit_actor.h"
#include "auth/run_token.h"
#include "base/json/fields.h"
#include "base/json/writer.h"
#include "base/text.h"
#include "http/request.h"
#include "service/route.h"

#define MAX_BODY_BYTES (1 << 20)
#define MAX_NAME_CHARS 200

typedef struct {
    char *request, *user, *channel;
    GStrv earlier_directives;
} Form;

static void form_clear(Form *self) {
    g_free(self->request);
    g_free(self->user);
    g_free(self->channel);
    g_strfreev(self->earlier_directives);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Form, form_clear)

/* Blank text reads as none, since many clients send "" for a field that they have no value for. */
static bool read_text(Span body, const char *key, char **text, GError **error) {
    if (!field_text(body, key, text, error))
        return false;
    if (text_is_blank(*text))
        g_clear_pointer(text, g_free);
    return true;
}

static bool form_read(Form *self, const GString *text, GError **error) {
    if (text->len > MAX_BODY_BYTES)
        return fail(error, SB_ERROR_LIMIT, "the body is larger than the limit of %d bytes", MAX_BODY_BYTES);
    size_t mark = text_bom_size(text->str);
    Span body;
    if (!span_parse(text->str + mark, text->len - mark, &body, error))
        return false;
    if (span_type(body) != SPAN_OBJECT)
        return fail(error, SB_ERROR_INVALID, "the body must be a JSON object");
    return read_text(body, "request", &self->request, error) && read_text(body, "user", &self->user, error) &&
           read_text(body, "channel", &self->channel, error) &&
           field_list(body, "earlier_directives", &self->earlier_directives, error);
}

/* A false claim is refused, not ignored, so that a client never mistakes whose view it was given. */
static bool check_claims(Form *form, const Identity *identity, GError **error) {
    if (identity->kind == IDENTITY_RUN)
        return fail(error, SB_ERROR_FORBIDDEN, "a run token cannot ask for another run");
    if (identity->kind != IDENTITY_USER)
        return true;
    if (form->user && !g_str_equal(form->user, identity->caller.user))
        return fail(error, SB_ERROR_FORBIDDEN, "only a service token may name another `user`");
    if (form->channel)
        return fail(error, SB_ERROR_FORBIDDEN, "only a service token may name a `channel`");
    if (!form->user)
        form->user = g_strdup(identity->caller.user);
    return true;
}

static void record_run(const WebRequest *request, const Caller *run) {
    g_autoptr(GString) details = g_string_new("{");
    write_cut(details, "user", run->user, MAX_NAME_CHARS);
    write_cut(details, "channel", run->channel, MAX_NAME_CHARS);
    write_object_end(details);
    audit_record(request->service->audit, &(AuditRecord){identity_actor(&request->identity), "token.run",
                                                         .target = run->preset, .details = details->str});
}

static char *answer(WebRequest *request, GError **error) {
    g_auto(Form) form = {0};
    const Identity *identity = &request->identity;
    if (!form_read(&form, request->body, error) || !check_claims(&form, identity, error))
        return NULL;
    Service *service = request->service;
    RouteRequest route = {form.request,
                          form.user,
                          form.channel,
                          form.earlier_directives,
                          .cancel = web_hangup(request),
                          .groups = identity->caller.groups};
    g_autoptr(RouteDecision) decision =
        route_decide(service, &route, identity->token_id, web_header(request, "traceparent"), error);
    if (!decision)
        return NULL;
    Caller run = {form.user, form.channel, decision->preset->name, .groups = route.groups};
    double seconds = decision->preset->max_minutes * 60;
    if (identity->expires_at)
        seconds = MIN(seconds, (double)(identity->expires_at - g_get_real_time()) / G_USEC_PER_SEC);
    g_autofree char *token = identity->kind == IDENTITY_ANONYMOUS
                                 ? NULL
                                 : run_token_issue(service->store, &run, identity->token_id, seconds);
    if (token)
        record_run(request, &run);
    return route_decision_json(decision, token);
}

static void route(WebRequest *request) {
    g_autoptr(GError) error = NULL;
    g_autofree char *json = answer(request, &error);
    if (json)
        web_reply_json(request, 200, json);
    else
        web_fail(request, error);
}

const Route door_routes[] = {
    {"POST", "/route", GUARD_CALLER, route},
    {0},
};
