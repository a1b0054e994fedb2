/* verbs.h: the kind of action that a name or a step begins with. Tools for one object differ only in this,
 * and so does the commonest near miss: "delete a label" where a server can only list and create them.
 *
 * Threads: any. */
#pragma once

typedef enum { VERB_READ = 1, VERB_CREATE = 2, VERB_UPDATE = 4, VERB_DELETE = 8 } VerbKind;

/* The VerbKinds of the first common verb among the text's first `reach` words; 0 if there is none. Later ones
 * are nouns, as in "get post". */
unsigned verb_kinds(const char *text, unsigned reach);
