/* server_file.h: the entries of a file that holds servers, each with the rules that its host has for it.
 *
 * Ownership: it borrows the Document. */
#pragma once
#include "config/hosts/rules.h"

typedef struct {
    char *name; /* as written */
    char *id;   /* no other entry of its project has it */
    GStrv keys; /* from the top of the file to it; the last is its name */
    Span entry;
    const HostApp *app; /* whose dialect it is in */
    char *project;      /* the only folder in which the host serves it; or NULL */
    bool in_project_file;
    char *rules; /* a JSON array: see rules.h */
} FileEntry;

typedef struct {
    Document *document;
    char *path; /* or NULL */
    const HostApp *app;
    char *project; /* of a project's file */
    HostRules *rules;
    GPtrArray *entries;  /* of FileEntry; of two with one id, the first is the one that the host prefers */
    GPtrArray *warnings; /* of text */
} ServerFile;

/* `path` is absolute, or NULL. It fails if a rule cannot be read, here or in the host's other files. The
 * entries themselves are not checked. */
ServerFile *server_file_read(Document *document, const char *path, GError **error);
void server_file_free(ServerFile *self);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ServerFile, server_file_free)

/* The entries under "mcpServers" and "servers" in another object of the file, such as a channel's. */
GPtrArray *server_file_entries_in(ServerFile *self, Span object);
