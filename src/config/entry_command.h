/* entry_command.h: the command, arguments and environment of an entry. For spec_read.c. */
#pragma once
#include "config/entry_reader.h"

bool entry_has_command(const EntryReader *r);
/* Sets `argv`, `env` and `folder`. */
void entry_read_command(EntryReader *r, const char *default_folder);
/* Those of the entry's own variables that have a value without the others, as NAME=value. */
GStrv entry_own_variables(const EntryReader *r);
/* Gives arguments that start with ~/ the meaning that they have in a shell. */
void entry_expand_home(GStrv argv);
/* Adds the variables of ours that the entry's "inheritEnv" names to the command's own. */
void entry_inherit_environment(EntryReader *r, char *const *globs, bool only_secrets);
