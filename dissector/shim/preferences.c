/* LOTI's preferences. They reach Rust whenever a file is read anew, which a change of them causes. */
#include "shim.h"

#include <epan/uat.h>
#include <wsutil/report_message.h>

typedef struct {
    char *id;
    char *name;
} node_name;

static ws_bool checks = true;
static const char *keys = "";
static node_name *nodes;
static unsigned node_count;

UAT_CSTRING_CB_DEF(nodes, id, node_name)
UAT_CSTRING_CB_DEF(nodes, name, node_name)

static void *copy_node(void *to, const void *from, size_t size _U_)
{
    const node_name *original = from;
    *(node_name *)to = (node_name){ g_strdup(original->id), g_strdup(original->name) };
    return to;
}

static uat_bool check_node(void *record, char **error)
{
    const node_name *node = record;
    if (!node->id || !loti_is_node_id(node->id))
        *error = g_strdup("A node id is 32 hex digits, or a small number");
    else if (!node->name || !*node->name)
        *error = g_strdup("The name is empty");
    else
        return true;
    return false;
}

static void free_node(void *record)
{
    g_free(((node_name *)record)->id);
    g_free(((node_name *)record)->name);
}

static void start_file(void)
{
    bool keys_are_sound = loti_reset(checks, keys);
    for (unsigned i = 0; i < node_count; i++)
        loti_name_node(nodes[i].id, nodes[i].name);
    if (!keys_are_sound)
        report_failure("LOTI's public keys must be 64 hex digits each, with commas between them.");
}

void register_preferences(int protocol_id)
{
    static uat_field_t columns[] = {
        UAT_FLD_CSTRING(nodes, id, "Node id", "32 hex digits, or an unsigned node's number"),
        UAT_FLD_CSTRING(nodes, name, "Name", "What to show in its place"),
        UAT_END_FIELDS,
    };
    module_t *module = prefs_register_protocol(protocol_id, NULL);
    prefs_register_bool_preference(module, "verify", "Check hashes, links and signatures",
                                   "When off, every response is unverified", &checks);
    prefs_register_string_preference(module, "pubkeys", "Public keys",
                                     "Keys for 64-byte signatures, in hex, with commas between them",
                                     &keys);
    uat_t *table = uat_new("LOTI node names", sizeof(node_name), "loti_nodes", true, &nodes,
                           &node_count, UAT_AFFECTS_DISSECTION, NULL, copy_node, check_node,
                           free_node, NULL, NULL, columns);
    prefs_register_uat_preference(module, "nodes", "Node names", "Names to show for node ids", table);
    register_init_routine(start_file);
}
