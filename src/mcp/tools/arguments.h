/* arguments.h: reads the arguments of the meta-tools. Models often send a list or an object as a string that
 * holds one, which is accepted; anything else is refused by name. Null reads as absent, which gives NULL. */
#pragma once
#include "catalog/gate.h"

bool arguments_text(Span arguments, const char *name, char **text, GError **error);
/* Any other string is a list of one. */
bool arguments_list(Span arguments, const char *name, GStrv *list, GError **error);
/* `keep` may be NULL. */
bool arguments_flags(Span arguments, Flags *flags, bool *keep, GError **error);
/* The `args` of an invoke, `{}` if there are none. If they came as a string, they point into `*decoded`. */
bool arguments_for_tool(Span arguments, Span *args, char **decoded, GError **error);
/* Whether `args` has all that the tool's schema requires. The error shows the schema. */
bool arguments_check_required(const Tool *tool, Span args, GError **error);
