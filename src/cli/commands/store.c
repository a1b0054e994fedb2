/* `switchboard backup`, `restore`, `store copy`, `store accept` and `key rotate`. */
#include "cli/command.h"

#include "audit/query.h"
#include "base/json/writer.h"
#include "store/backup.h"
#include "store/losses.h"
#include "store/rotation.h"

#include <stdio.h>

static bool backup(Invocation *invocation, GError **error) {
    if (!invocation_parse(invocation, NULL, 1, 1, error))
        return false;
    const char *path = invocation->args[0];
    /* A mistyped --state-dir must not give an empty backup. */
    g_autoptr(Store) store = invocation_existing_store(invocation, error);
    if (store)
        audit_catch_up(store, NULL); /* a store that cannot be written is still backed up */
    if (!store || !store_backup(store, path, error))
        return false;
    if (!invocation->json) {
        printf("Backed up %s to %s.\nA restore also needs the sealing key, which is not in the backup: %s\n",
               store_location(store), path, store_key_file(store));
        return true;
    }
    g_autoptr(GString) out = g_string_new(NULL);
    write_object(out, NULL);
    write_string(out, "file", path);
    write_string(out, "key_file", store_key_file(store));
    write_object_end(out);
    puts(out->str);
    return true;
}

static void print_report_json(const RestoreReport *report) {
    g_autoptr(GString) out = g_string_new(NULL);
    write_object(out, NULL);
    write_int(out, "rows", report->rows);
    write_int(out, "live_tokens", report->live_tokens);
    write_int(out, "kept_revoked", report->kept_revoked);
    write_object_end(out);
    puts(out->str);
}

static bool restore(Invocation *invocation, GError **error) {
    if (!invocation_parse(invocation, NULL, 1, 1, error))
        return false;
    StoreOptions options = invocation_service_options(invocation).store;
    RestoreReport report;
    if (!store_restore(&options, invocation->args[0], &report, error))
        return false;
    if (invocation->json) {
        print_report_json(&report);
        return true;
    }
    printf("Restored %" G_GINT64_FORMAT " rows from %s.\n", report.rows, invocation->args[0]);
    if (report.kept_revoked > 0)
        printf("Tokens revoked since the backup, which stay revoked: %" G_GINT64_FORMAT ".\n",
               report.kept_revoked);
    if (report.live_tokens > 0)
        printf("Tokens that work now: %" G_GINT64_FORMAT ". Check them with `switchboard token list`: a "
               "revocation that only a lost store knew of must be repeated.\n",
               report.live_tokens);
    return true;
}

static bool copy(Invocation *invocation, GError **error) {
    if (!invocation_parse(invocation, NULL, 1, 1, error))
        return false;
    g_clear_pointer(&invocation->store_url, g_free); /* $SWITCHBOARD_STORE may name the target already */
    g_autoptr(Store) source = invocation_existing_store(invocation, error);
    StoreOptions options = {.state_dir = invocation->state_dir, .url = invocation->args[0]};
    g_autoptr(Store) target = source && audit_catch_up(source, error) ? store_open(&options, error) : NULL;
    RestoreReport report;
    if (!target || !store_copy(source, target, &report, error))
        return false;
    if (invocation->json)
        print_report_json(&report);
    else
        printf("Copied %" G_GINT64_FORMAT
               " rows to %s.\nStart each replica with --store, and with a copy of %s "
               "named in SWITCHBOARD_KEY_FILE.\n",
               report.rows, store_location(target), store_key_file(target));
    return true;
}

static bool accept_loss(Invocation *invocation, GError **error) {
    g_autoptr(Store) store =
        invocation_parse(invocation, NULL, 0, 0, error) ? invocation_store(invocation, error) : NULL;
    gint64 accepted = 0;
    if (!store || !store_accept_losses(store, &accepted, error))
        return false;
    puts(accepted ? "The store goes on as it is. A backup from before the loss is still never replaced: move "
                    "it away, or back up to another file."
                  : "No loss is being reported.");
    return true;
}

static bool prepare_key(Store *store, bool json, GError **error) {
    g_autofree char *path = store_prepare_key(store, error);
    if (!path)
        return false;
    g_autoptr(GString) out = g_string_new("{");
    write_string(out, "next_key_file", path);
    if (json)
        printf("%s}\n", out->str);
    else
        printf("The next key is in %s.\nCopy it beside each replica's key, as KEY.next, and then run "
               "`switchboard "
               "key rotate`.\n",
               path);
    return true;
}

static void print_rotation(const Invocation *invocation, const char *key_file, const RotationReport *report) {
    if (invocation->json) {
        g_autoptr(GString) out = g_string_new("{");
        write_string(out, "key_file", key_file);
        write_string(out, "retired_key_file", report->retired);
        write_int(out, "resealed", report->resealed);
        write_int(out, "damaged", report->damaged);
        printf("%s}\n", out->str);
        return;
    }
    printf("Sealed %" G_GINT64_FORMAT " values with the new key, which is in %s%s. Keep a copy of it.\n",
           report->resealed, key_file, report->retired ? "" : ".next");
    if (report->damaged)
        printf("Values that were damaged already, and are left as they were: %" G_GINT64_FORMAT ".\n",
               report->damaged);
    if (report->retired)
        printf("Earlier backups need the old key, which is kept as %s.\n", report->retired);
    puts("Run tokens and dashboard links from before have ended.");
    if (invocation->store_url)
        puts(
            "A replica with a key file of its own cannot write until the new key is beside it, as KEY.next.");
}

static bool rotate_key(Invocation *invocation, GError **error) {
    gboolean prepare = FALSE;
    const GOptionEntry options[] = {
        {"prepare", 0, 0, G_OPTION_ARG_NONE, &prepare,
         "Only make the next key, to give to the replicas first", NULL},
        G_OPTION_ENTRY_NULL,
    };
    g_autoptr(Store) store = invocation_parse(invocation, options, 0, 0, error)
                                 ? invocation_existing_store(invocation, error)
                                 : NULL;
    if (store && prepare)
        return prepare_key(store, invocation->json, error);
    g_auto(RotationReport) report = {0};
    if (!store || !store_rotate_key(store, &report, error))
        return false;
    print_rotation(invocation, store_key_file(store), &report);
    return true;
}

const Command store_commands[] = {
    {"backup", "FILE", "Write the whole store to one file, also while serving", backup, true},
    {"restore", "FILE", "Replace the store's contents with a backup, also while serving", restore, true},
    {"store copy", "postgresql://...", "Copy the SQLite store into an unused PostgreSQL database", copy,
     true},
    {"store accept", "", "Go on without what a lost or emptied store held", accept_loss, false},
    {"key rotate", "", "Seal the store with a new key, also while serving", rotate_key, true},
    {0},
};
