/* menu.h: what one caller's request may be routed to: the offered presets, and the source list.
 *
 * Ownership: borrows the table and the listings, and owns its sources' text. Declare it `g_auto(Menu) m =
 * {0}`. */
#pragma once
#include "frontdoor/provider.h"

enum { MAX_SOURCES = 12, MAX_HEAD_CHARS = 280 };

typedef struct {
    char *server;
    const Preset *receiver; /* the least capable offered preset that receives it */
    const Listing *listing; /* NULL until discovery has cached it */
    char *head;             /* or NULL */
} DataSource;

typedef struct {
    const Presets *table;
    const Preset **offered; /* allowlisted and routable, in the table's order */
    size_t offered_count;
    const Preset *fallback; /* this caller's default; NULL if nothing is offered */

    bool has_list;          /* false if the source list is absent, which is not the same as empty */
    DataSource *sources;    /* all that an offered preset receives, in catalog order */
    size_t reachable_count; /* of those, all of which the local classifier weighs */
    size_t source_count;    /* of the first of them, which are the list */
} Menu;

/* Leaves the source list absent. */
void menu_init(Menu *self, const Presets *table, const char *user);
/* Makes the list present. `entries` is of SourceEntry; NULL gives an empty list. */
void menu_list_sources(Menu *self, const GArray *entries);
void menu_clear(Menu *self);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Menu, menu_clear)

const Preset *menu_offered(const Menu *self, const char *name); /* NULL unless it is offered */
