/* notes.h: what an answer says in words: why there is nothing, or less, and what to ask.
 *
 * They name tools by id and never quote a description. Every result is the caller's to free. */
#pragma once
#include "router/judge.h"

/* Appends sentences on withheld tools, servers out of reach and, with `name_misses`, searches that nothing
 * fits. */
void notes_write(GString *note, const Scope *scope, const Query *query, const Plan *plan,
                 const Judgement *judgement, bool name_misses);

/* Appends why a server is out of reach, if it is. */
void notes_write_server(GString *note, const Query *query, const Server *server);

enum { MAX_NOTE_BYTES = 6000 };

/* Appends one sentence, unless the note is already as long as a note may be. */
void note_add(GString *note, const char *format, ...) G_GNUC_PRINTF(2, 3);

char *question_write(const Plan *plan, Doubt doubt);
