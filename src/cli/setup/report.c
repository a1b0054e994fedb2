#include "cli/setup/report.h"

#include "cli/setup/exposure.h"
#include "config/secrets.h"

#include <stdio.h>
#include <string.h>

void report_line(const char *format, ...) {
    va_list args;
    va_start(args, format);
    g_autoptr(GString) line = g_string_new(NULL);
    g_string_vprintf(line, format, args);
    va_end(args);
    g_autofree char *home = g_strconcat(" ", g_get_home_dir(), "/", NULL);
    g_string_replace(line, home, " ~/", 0);
    int indent = (int)strspn(line->str, " ");
    g_autofree char *shown = text_printable(line->str + indent);
    printf("%*s%s\n", indent, "", shown);
    fflush(stdout);
}

static void report_entry(const PlannedEntry *entry) {
    const FileEntry *read = entry->host->read;
    const char *project = entry->file->source->project ? NULL : read->project;
    g_autofree char *name = g_strconcat(read->name, project ? " (in " : NULL, project, ")", NULL);
    const PlannedServer *server = entry->server;
    if (entry->stays)
        report_line("  %s stays: %s", name, entry->stays);
    else if (!server->row || server->row->number)
        report_line("  %s moves: Switchboard has it already, as %s", name, server->spec->id);
    else if (!g_str_equal(read->name, server->spec->id))
        report_line("  %s moves, as %s", name, server->spec->id);
    else
        report_line("  %s moves", name);
}

static void report_file(const SetupPlan *plan, const PlannedFile *file) {
    putchar('\n');
    report_line("%s, %s", file->source->app->title, file->source->path);
    FOR_EACH (PlannedEntry, entry, plan->entries)
        if (entry->file == file)
            report_entry(entry);
    if (file->own)
        report_line("  %s is there already", file->own->name);
    g_auto(Exposure) exposure = exposure_for(plan, file);
    g_autoptr(GString) globs = g_string_new(NULL);
    FOR_EACH (char, glob, exposure.globs)
        g_string_append_printf(globs, "%s%s", globs->len ? ", " : "", glob);
    if (globs->len)
        report_line("  Hosts will see these tools by name, since this one has rules for them: %s",
                    globs->str);
    if (file->source->project && plan_moves_from(plan, file))
        report_line("  The new entry names paths on this machine, so do not commit it for others.");
}

void report_plan(const SetupPlan *plan) {
    FOR_EACH (PlannedFile, file, plan->files)
        if (file->chosen && file->source->entries->len)
            report_file(plan, file);
}

void report_renames(const SetupPlan *plan) {
    g_autoptr(GHashTable) shown = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH (PlannedFile, file, plan->files) {
        g_auto(Exposure) exposure = exposure_for(plan, file);
        FOR_EACH (char, line, exposure.renames) {
            if (!g_hash_table_size(shown))
                puts("\nThese tools' names change, so rename your rules. Until then, a rule that allows has "
                     "no\n"
                     "effect, and Switchboard itself asks for one that asks.");
            if (g_hash_table_add(shown, g_strdup(line)))
                report_line("  %s", line);
        }
    }
}

bool report_untrusted(const SetupPlan *plan) {
    const PlannedFile *last = NULL;
    FOR_EACH (PlannedEntry, entry, plan->entries) {
        if (!entry->host->untrusted || !entry->spec || !entry->file->chosen)
            continue;
        if (entry->file != last)
            report_line("A project's file can come with a cloned repository. This is in %s:",
                        entry->file->source->path);
        last = entry->file;
        /* Unexpanded, so that it shows no variable's value. */
        g_autofree char *shown = secrets_mask_credentials(entry->spec, entry->host->read->entry);
        report_line("  %s: %s", entry->host->read->name, shown);
    }
    return last != NULL;
}
