/* The source list: tiers, providers and receivers. */
#include "base/text.h"
#include "support/door_world.h"

#define TABLE(rows) "'routing':{'default':'a','presets':[" rows "]},'mcpServers':{'s':{$,'agents':['a','b']}}"
#define ROW(name, more) "{'name':'" name "','description':'x'," more "}"
#define TIERS                                                                                                \
    "'mcpServers':{'org':{$}},'channels':{'c1':{'mcpServers':{'one':{$}}},'c2':{'mcpServers':{'two':{$}}}}," \
    "'users':{'ana':{'mcpServers':{'hers':{$}}},'bo':{'mcpServers':{'his':{$}}}}"

typedef struct {
    const char *path, *config, *channel, *sources;
} Case;

static const Case cases[] = {
    {"/receiver/default-agents", "'mcpServers':{'s':{$}}", NULL, "s>general"},
    {"/receiver/named-agent", "'mcpServers':{'s':{$,'agents':['research']}}", NULL, "s>research"},
    {"/receiver/no-machine-first",
     TABLE(ROW("a", "'machine':'repo'") "," ROW("b", "'credential':'write','max_minutes':99")), NULL, "s>b"},
    {"/receiver/machines-tie-then-credential",
     TABLE(ROW("a", "'machine':'a','credential':'write'") "," ROW(
         "b", "'machine':'z','credential':'read','max_minutes':99")),
     NULL, "s>b"},
    {"/receiver/no-credential-first", TABLE(ROW("a", "'credential':'read'") "," ROW("b", "'max_minutes':99")),
     NULL, "s>b"},
    {"/receiver/fewer-minutes", TABLE(ROW("a", "'max_minutes':5") "," ROW("b", "'max_minutes':4")), NULL,
     "s>b"},
    {"/receiver/position", TABLE(ROW("b", "'max_minutes':5") "," ROW("a", "'max_minutes':5")), NULL, "s>b"},
    {"/receiver/only-offered", "'mcpServers':{'s':{$}},'users':{'ana':{'presets':['research']}}", NULL,
     "s>research"},
    {"/receiver/forbidden-agents-give-no-line",
     "'mcpServers':{'s':{$,'agents':['coding']},'t':{$}},'routing':{'allow':['general']}", NULL, "t>general"},
    {"/receiver/unroutable-agents-give-no-line", "'mcpServers':{'s':{$,'agents':['ship']}}", NULL, ""},
    {"/receiver/a-quicker-preset-takes-over",
     "'routing':{'presets':['general'," ROW(
         "quick",
         "'max_minutes':3,'self_serve':true") "]},"
                                              "'mcpServers':{'s':{$},'pinned':{$,'agents':['general']}}",
     NULL, "s>quick pinned>general"},
    {"/receiver/first-twelve-survivors",
     "'mcpServers':{'m':{$},'out':{$,'agents':['ship']},'l':{$},'k':{$},'j':{$},'i':{$},'h':{$},'g':{$},"
     "'f':{$},'e':{$},'d':{$},'c':{$}},'users':{'ana':{'mcpServers':{'b':{$},'a':{$}}}}",
     NULL,
     "m>general l>general k>general j>general i>general h>general g>general f>general e>general d>general "
     "c>general b>general"},
    {"/tiers/all-three", TIERS, "c1", "org>general one>general hers>general"},
    {"/tiers/another-channel", TIERS, "c2", "org>general two>general hers>general"},
    {"/tiers/no-channel", TIERS, NULL, "org>general hers>general"},
    {"/tiers/narrowed-to-self-serve",
     "'mcpServers':{'org':{$,'agents':['review']}},'users':{'ana':{'presets':['review','research'],"
     "'mcpServers':{'kept':{$,'agents':['review','research']},'dropped':{$,'agents':['review']}}}}",
     NULL, "org>review kept>research"},
    {"/tiers/shadowed-even-by-an-unlisted-winner",
     "'mcpServers':{'s':{$,'agents':['ship']}},'channels':{'c1':{'mcpServers':{'s':{$},"
     "'t':{$,'agents':['research']}}}},'users':{'ana':{'mcpServers':{'s':{$},'t':{$}}}}",
     "c1", "t>research"},
};

static const Caller ana = {.user = "ana"};

static void test_case(gconstpointer data) {
    const Case *c = data;
    g_autofree char *config = g_strconcat("{", c->config, "}", NULL);
    g_autoptr(Catalog) catalog = door_world(config, NULL);
    g_autoptr(Provider) provider = provider_tiered_new();
    g_autoptr(GArray) entries =
        provider_list(provider, catalog, &(Caller){.user = "ana", .channel = c->channel}, NULL);
    g_auto(Menu) menu = {0};
    menu_init(&menu, &catalog->config->presets, "ana");
    menu_list_sources(&menu, entries);
    g_autofree char *sources = door_sources_text(&menu);
    g_assert_cmpstr(sources, ==, c->sources);

    for (size_t i = 0; i < menu.source_count; i++) {
        g_autoptr(Scope) run = scope_new(
            catalog,
            &(Caller){.user = "ana", .channel = c->channel, .preset = menu.sources[i].receiver->name});
        g_assert_nonnull(scope_server(run, menu.sources[i].server));
    }
}

static void test_null(void) {
    g_autoptr(Catalog) catalog = door_world("{'mcpServers':{'s':{$}}}", NULL);
    g_autoptr(Provider) provider = provider_null_new();
    g_autoptr(GArray) entries = provider_list(provider, catalog, &ana, NULL);
    g_assert_cmpuint(entries->len, ==, 0);
}

static void test_static(void) {
    g_autoptr(Catalog) cold = door_world("{'mcpServers':{'s':{$}}}", NULL);
    g_autoptr(Catalog) warm = door_world("{'mcpServers':{'other':{$},'s':{$}}}", NAMES("s", "Sales."));
    g_autoptr(Provider) provider = provider_static_new(cold->config->servers);
    g_autoptr(GArray) before = provider_list(provider, cold, &ana, NULL);
    g_autoptr(GArray) after = provider_list(provider, warm, &ana, NULL);
    g_assert_true(before->len == 1 && after->len == 1);
    g_assert_null(g_array_index(before, SourceEntry, 0).listing);
    g_assert_cmpstr(g_array_index(after, SourceEntry, 0).listing->instructions, ==, "Sales.");
}

/* The loser is a user's server of the same name, and only it has been discovered. */
static void test_composite(void) {
    g_autoptr(Catalog) fixed = door_world("{'mcpServers':{'s':{$,'agents':['review']}}}", NULL);
    g_autoptr(Catalog) cache =
        door_world("{'users':{'ana':{'mcpServers':{'t':{$},'s':{$}}}}}", NAMES("s", "The loser's."));
    g_autoptr(Provider) provider = provider_composite_new((Provider *[]){
        provider_null_new(), provider_static_new(fixed->config->servers), provider_tiered_new(), NULL});
    g_autoptr(GArray) entries = provider_list(provider, cache, &ana, NULL);
    g_auto(Menu) menu = {0};
    menu_init(&menu, &cache->config->presets, "ana");
    menu_list_sources(&menu, entries);
    g_autofree char *sources = door_sources_text(&menu);
    g_assert_cmpstr(sources, ==, "s>review t>general");
    g_assert_null(g_array_index(entries, SourceEntry, 0).listing);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        g_test_add_data_func(cases[i].path, &cases[i], test_case);
    g_test_add_func("/provider/null", test_null);
    g_test_add_func("/provider/static", test_static);
    g_test_add_func("/provider/composite", test_composite);
    return g_test_run();
}
