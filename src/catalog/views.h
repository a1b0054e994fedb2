/* views.h: the texts by which a tool is searched. Training reads them through bench/tool_texts.c.
 *
 * A description is a stranger's text, so what it says only to win a search is left out here, before any
 * index sees it: pleas to be preferred, and lists of keywords.
 *
 * Threads: any. */
#pragma once
#include "catalog/tool.h"

typedef enum { VIEW_NAME, VIEW_DESCRIPTION, VIEW_COUNT } View;

typedef struct {
    char *service;     /* the server's id and product as words; may be empty */
    char *name;        /* the tool's name as words, less the service's */
    char *description; /* plain, and cut to a length */
    char *parameters;  /* their names as words, with the choices of each enum; for the sparse index alone */
    char *details;     /* the parameters' descriptions; the same */
    GStrv operations;  /* for a tool that does several jobs, what the encoder reads of each */
    char *operation_names;
    unsigned verbs; /* the VerbKinds of its name, its operations and its description */
} Views;

Views views_of(const char *service, const Tool *tool);
void views_clear(Views *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Views, views_clear)

/* What the encoder reads, such as "slack: post message. Post a new message". The caller frees it. */
char *views_text(const Views *self, View view);

/* Whether the tool's text says that it is itself deprecated. */
bool tool_is_deprecated(const Tool *tool);
