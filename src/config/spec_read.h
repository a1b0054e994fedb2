/* spec_read.h: makes a ServerSpec of an entry in any host's dialect. The config file, `mcp add`, `mcp import`
 * and the admin API all come through here. */
#pragma once
#include "config/hosts/apps.h"
#include "config/jsonc.h"
#include "config/spec.h"

/* Where an entry came from, and so what it may do. */
typedef struct {
    Tier tier;
    const char *owner;     /* the channel or user */
    gint64 registration;   /* its number in the store; 0 in a config file */
    const char *folder;    /* where a command runs by default; NULL for the current folder */
    const char *workspace; /* for ${workspaceFolder}, `cwd` and `envFile`; NULL for `folder` */
    bool literal;          /* expand nothing */
    bool by_user;          /* see ServerSpec */
    bool public_only;      /* may not reach loopback or private addresses */

    /* For an entry that is read from a file. An imported one carries the same in its IMPORTED_KEY. */
    const HostApp *app;
    const char *name; /* as written */
    Span rules;       /* see hosts/rules.h */
} SpecOrigin;

/* An object of "host", "name", "in_project_file" and "rules". Its "also" lists the first three for each
 * further host that had the server. */
#define IMPORTED_KEY "imported"

/* Mistakes in the entry's form fail `document`; those of this machine only set `problem`. Never NULL. */
ServerSpec *spec_read(Document *document, const char *name, Span entry, const SpecOrigin *origin);
/* The same, for an entry that is a JSON text of its own. */
ServerSpec *spec_parse(const char *name, const char *entry, const SpecOrigin *origin, GError **error);
