/* Which arguments of a read-only tool give it somewhere to write. */
#include "mcp/tools/write_arguments.h"

/* JSON is written with single quotes. `schema` is the members of the inputSchema. */
typedef struct {
    const char *name, *description, *schema, *args, *found;
} Case;

#define ONE(name, description) "'properties':{'" name "':{'description':'" description "'}}"
#define NEEDS(name) ",'required':['" name "']"

static const Case cases[] = {
    {"page_snapshot", "Capture the page", ONE("filename", "Save it to a file instead of returning it"),
     "{'filename':'a.md'}", "filename"},
    {"page_snapshot", "Capture the page", ONE("filename", "Save it to a file"), "{'filename':''}", NULL},
    {"page_snapshot", "Capture the page", ONE("filename", "Save it to a file"), "{'filename':null}", NULL},
    {"page_snapshot", "Capture the page", "", "{'filename':'a.md','filename':null}", "filename"},
    {"console_messages", "Returns the console's messages", "", "{'file\\u004eame':'log'}", "fileName"},
    {"take_screenshot", "Take a screenshot", ONE("path", "An absolute path") NEEDS("path"), "{'path':'a'}",
     "path"},
    {"get_report", "Get a report", "", "{'outputPath':'a'}", "outputPath"},
    {"get_report", "Get a report", ONE("logFile", "Append the output here"), "{'logFile':'a'}", "logFile"},
    {"get_report", "Get a report", "", "{'outfile':'a'}", "outfile"},
    {"get_report", "Get a report", "", "{'save_to':'a'}", "save_to"},
    {"get_report", "Get a report", "", "{'saveAs':'a'}", "saveAs"},
    {"get_report", "Get a report", "", "{'dest':'/tmp/a'}", "dest"},
    {"get_report", "Get a report", "", "{'output':'a.csv'}", "output"},
    {"get_report", "Get a report", "", "{'download_dirs':[],'out_dir':['a']}", "out_dir"},
    {"get_report", "Get a report", "", "{'options':{'output':{'path':'a'}}}", "path"},
    {"get_report", "Get a report", "", "{'jobs':[{'id':1},{'export_file_name':'a'}]}", "export_file_name"},
    {"get_report", "Get a report", "", "{'options':' {\\'out_dir\\':\\'a\\'}'}", "out_dir"},
    {"get_report", "Get a report", "", "{'out_dir':'[a'}", "out_dir"},
    {"get_report", "Get a report", "", "{'out_dir':'{}'}", "out_dir"},
    {"get_report", "Get a report", "", "{'out_dir':{'$result':'h'}}", "out_dir"},
    {"get_report", "Get a report", "", "{'save':true}", "save"},
    {"get_report", "Get a report", "", "{'save':false}", NULL},
    {"get_report", "Get a report", ONE("target", "The file that the report is written to"), "{'target':'a'}",
     "target"},
    {"get_report", "Get a report", ONE("sink", "File to write the report to"), "{'sink':'a'}", "sink"},
    {"get_report", "Get a report", ONE("path", "Where to put the report"), "{'path':'a'}", "path"},
    {"get_report", "Get a report", "'$defs':{'O':{" ONE("dir", "It will be stored in this folder") "}}",
     "{'o':{'dir':'a'}}", "dir"},
    {"get_report", "Get a report, and optionally save it to a file", "", "{'path':'a'}", "path"},
    {"fetch", "Fetch a URL", "", "{'method':'delete'}", "method"},
    {"fetch", "Fetch a URL", "", "{'method':'GET','url':'https://example.com/a.txt'}", NULL},
    {"read_file", "Read a file", "", "{'filename':'a.txt'}", NULL},
    {"read_file", "Read a file", "", "{'target_file':'a.txt','path':'/a','paths':['/b']}", NULL},
    {"read_snapshot", "Read a snapshot", "", "{'path':'a.txt'}", NULL},
    {"blame", "Show who changed each line", ONE("filename", "Relative to the root"), "{'filename':'a'}",
     NULL},
    {"get_log", "Get a build's log", ONE("output_file", "The output file to read"), "{'output_file':'a'}",
     NULL},
    {"get_notes", "Get notes", ONE("dir", "The folder where saved notes are stored"), "{'dir':'a'}", NULL},
    {"download_file", "Download a file", ONE("path", "The file to download") NEEDS("path"), "{'path':'/a'}",
     NULL},
    {"download", "Download it", ONE("path", "Path of the notebook to download"), "{'path':'/a'}", NULL},
    {"search", "Search the web", "", "{'query':'save a.txt','output':'json','output_file_type':'csv'}", NULL},
    {"search", "Search the web", "", "{'output_format':'text/csv','store_id':'a.b'}", NULL},
    {"directions", "Get directions", "", "{'destination':'St. Louis','to':'Europe/Oslo'}", NULL},
    {"diff", "Compare two files", "", "{'old_path':'a.c','new_path':'b.c','to':'origin/main'}", NULL},
};

static void test_case(gconstpointer data) {
    const Case *c = data;
    g_autofree char *schema = g_strdelimit(g_strdup(c->schema), "'", '"');
    g_autofree char *args = g_strdelimit(g_strdup(c->args), "'", '"');
    g_autofree char *definition = g_strconcat("{", schema, "}", NULL);
    Tool tool = {
        .name = (char *)c->name, .description = (char *)c->description, .input_schema = span_of(definition)};
    g_autofree char *found = write_argument_find(&tool, span_of(args));
    g_assert_cmpstr(found, ==, c->found);
}

int main(int argc, char **argv) {
    g_test_init(&argc, &argv, NULL);
    g_test_set_nonfatal_assertions();
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strdup_printf("/write-arguments/%zu-%s", i, cases[i].name);
        g_test_add_data_func(path, &cases[i], test_case);
    }
    return g_test_run();
}
