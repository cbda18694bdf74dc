/* Conversations, Endpoints and the Flow Graph by node, and the filter for a packet's discovery. */
#include "shim.h"

#include <epan/conversation_filter.h>
#include <epan/conversation_table.h>
#include <epan/proto_data.h>

#if WIRESHARK_AT_LEAST(4, 1)
#define USER_DATA_PARAMETER , void *user_data _U_
#define USER_DATA_ARGUMENT , NULL
#else
#define USER_DATA_PARAMETER
#define USER_DATA_ARGUMENT
#endif

#if __has_include(<epan/sequence_analysis.h>)
#include <epan/sequence_analysis.h>
#else
/* The library exports these, but their header is not installed. Each struct is only the start. */
typedef struct {
    uint32_t frame_number;
    address src_addr;
    uint16_t port_src;
    address dst_addr;
    uint16_t port_dst;
    char *frame_label, *time_str, *comment;
    uint16_t conv_num;
    unsigned fg_color, bg_color;
    ws_bool has_color_filter, display;
    unsigned src_node, dst_node;
    uint16_t line_style;
} seq_analysis_item_t;

typedef struct {
    const char *name;
    ws_bool any_addr;
    int nconv;
    GQueue *items;
} seq_analysis_info_t;

void register_seq_analysis(const char *, const char *, int, const char *, unsigned, tap_packet_cb);
seq_analysis_item_t *sequence_analysis_create_sai_with_addresses(packet_info *, seq_analysis_info_t *);
void sequence_analysis_use_color_filter(packet_info *, seq_analysis_item_t *);
#endif

#define DISCOVERY 0

static int loti_id = -1;

static address named(const char *name)
{
    address result;
    set_address(&result, AT_STRINGZ, (int)strlen(name) + 1, name);
    return result;
}

static const char *filter_field(conv_filter_type_e end)
{
    return end == CONV_FT_SRC_ADDRESS ? "loti.sender.name"
         : end == CONV_FT_DST_ADDRESS ? "loti.receiver.name"
         : end == CONV_FT_ANY_ADDRESS ? "loti.end.name" : CONV_FILTER_INVALID;
}

static const char *conversation_field(conv_item_t *item _U_, conv_filter_type_e end)
{
    return filter_field(end);
}

static const char *endpoint_field(endpoint_item_t *item _U_, conv_filter_type_e end)
{
    return filter_field(end);
}

static ct_dissector_info_t conversation_info = { conversation_field };
static et_dissector_info_t endpoint_info = { endpoint_field };

/* In a single pass a node is sent to before it has spoken, and is listed by its address until then. */
static const address *renamed(const address *listed, const address *source, const address *sender)
{
    return addresses_equal(listed, source) ? sender : listed;
}

/* Empties the table, and gives its rows. An open window holds on to the table's array and to the number of
 * its rows, so the array must stay, and must be refilled with as many rows. */
static conv_hash_t take_rows(conv_hash_t *table)
{
    conv_hash_t old = { .conv_array = g_array_copy(table->conv_array) };
    g_hash_table_remove_all(table->hashtable);
    g_array_set_size(table->conv_array, 0);
    return old;
}

static void rename_in_conversations(conv_hash_t *table, const address *source, const address *sender)
{
    bool has_source = false;
    for (unsigned i = 0; table->conv_array && i < table->conv_array->len; i++) {
        conv_item_t *row = &g_array_index(table->conv_array, conv_item_t, i);
        /* A node that has moved is listed already, and two rows would become one. */
        if (addresses_equal(&row->src_address, sender) || addresses_equal(&row->dst_address, sender))
            return;
        has_source |= addresses_equal(&row->src_address, source) || addresses_equal(&row->dst_address, source);
    }
    if (!has_source)
        return;
    conv_hash_t old = take_rows(table);
    for (unsigned i = 0; i < old.conv_array->len; i++) {
        conv_item_t *row = &g_array_index(old.conv_array, conv_item_t, i);
        const address *a = renamed(&row->src_address, source, sender), *b = renamed(&row->dst_address, source, sender);
        add_conversation_table_data(table, a, b, 0, 0, 0, 0, NULL, NULL, &conversation_info, CONVERSATION_NONE);
        conv_item_t *added = &g_array_index(table->conv_array, conv_item_t, table->conv_array->len - 1), kept = *row;
        kept.src_address = added->src_address;
        kept.dst_address = added->dst_address;
        *added = kept;
    }
    reset_conversation_table_data(&old);
}

static void rename_in_endpoints(conv_hash_t *table, const address *source, const address *sender)
{
    bool has_source = false;
    for (unsigned i = 0; table->conv_array && i < table->conv_array->len; i++) {
        const address *listed = &g_array_index(table->conv_array, endpoint_item_t, i).myaddress;
        if (addresses_equal(listed, sender))
            return;
        has_source |= addresses_equal(listed, source);
    }
    if (!has_source)
        return;
    conv_hash_t old = take_rows(table);
    for (unsigned i = 0; i < old.conv_array->len; i++) {
        endpoint_item_t *row = &g_array_index(old.conv_array, endpoint_item_t, i);
        const address *node = renamed(&row->myaddress, source, sender);
        add_endpoint_table_data(table, node, 0, true, 0, 0, &endpoint_info, ENDPOINT_NONE);
        endpoint_item_t *added = &g_array_index(table->conv_array, endpoint_item_t, table->conv_array->len - 1), kept = *row;
        kept.myaddress = added->myaddress;
        *added = kept;
    }
    reset_endpoint_table_data(&old);
}

static bool has_ends(const Facts *known)
{
    return *known->sender_name && *known->receiver_name;
}

static tap_packet_status add_conversation(void *tap, packet_info *pinfo, epan_dissect_t *edt _U_,
                                          const void *data, tap_flags_t flags)
{
    const Facts *known = data;
    conv_hash_t *table = tap;
    if (!has_ends(known))
        return TAP_PACKET_DONT_REDRAW;
    address sender = named(known->sender_name), receiver = named(known->receiver_name), source = named(known->source);
    table->flags = flags;
    if (known->is_first_from_source)
        rename_in_conversations(table, &source, &sender);
    add_conversation_table_data(table, &sender, &receiver, 0, 0, 1, (int)known->length, &pinfo->rel_ts,
                                &pinfo->abs_ts, &conversation_info, CONVERSATION_NONE);
    return TAP_PACKET_REDRAW;
}

static tap_packet_status add_endpoints(void *tap, packet_info *pinfo _U_, epan_dissect_t *edt _U_,
                                       const void *data, tap_flags_t flags)
{
    const Facts *known = data;
    conv_hash_t *table = tap;
    if (!has_ends(known))
        return TAP_PACKET_DONT_REDRAW;
    address sender = named(known->sender_name), receiver = named(known->receiver_name), source = named(known->source);
    table->flags = flags;
    if (known->is_first_from_source)
        rename_in_endpoints(table, &source, &sender);
    add_endpoint_table_data(table, &sender, 0, true, 1, (int)known->length, &endpoint_info, ENDPOINT_NONE);
    add_endpoint_table_data(table, &receiver, 0, false, 1, (int)known->length, &endpoint_info, ENDPOINT_NONE);
    return TAP_PACKET_REDRAW;
}

static tap_packet_status add_arrow(void *tap, packet_info *pinfo, epan_dissect_t *edt _U_, const void *data,
                                   tap_flags_t flags _U_)
{
    const Facts *known = data;
    seq_analysis_info_t *graph = tap;
    packet_info by_node = *pinfo;
    by_node.src = by_node.net_src = named(known->sender_name);
    by_node.dst = by_node.net_dst = named(known->receiver_name);
    seq_analysis_item_t *arrow = has_ends(known) ? sequence_analysis_create_sai_with_addresses(&by_node, graph) : NULL;
    if (!arrow)
        return TAP_PACKET_DONT_REDRAW;
    address source = named(known->source);
    for (GList *earlier = graph->items->head; known->is_first_from_source && earlier; earlier = earlier->next) {
        address *receiver = &((seq_analysis_item_t *)earlier->data)->dst_addr;
        if (addresses_equal(receiver, &source)) {
            free_address(receiver);
            copy_address(receiver, &by_node.src);
        }
    }
    arrow->frame_number = pinfo->num;
    arrow->port_src = (uint16_t)pinfo->srcport;
    arrow->port_dst = (uint16_t)pinfo->destport;
    arrow->frame_label = g_strdup(known->kind);
    arrow->comment = g_strdup(col_get_text(pinfo->cinfo, COL_INFO));
    arrow->line_style = 1;
    arrow->display = true;
    sequence_analysis_use_color_filter(pinfo, arrow);
    g_queue_push_tail(graph->items, arrow);
    return TAP_PACKET_REDRAW;
}

void note_discovery(uint32_t discovery, packet_info *pinfo)
{
    if (discovery)
        p_add_proto_data(pinfo->pool, pinfo, loti_id, DISCOVERY, GUINT_TO_POINTER(discovery));
}

static unsigned discovery_of(packet_info *pinfo)
{
    return GPOINTER_TO_UINT(p_get_proto_data(pinfo->pool, pinfo, loti_id, DISCOVERY));
}

static ws_bool has_discovery(packet_info *pinfo USER_DATA_PARAMETER)
{
    return discovery_of(pinfo) != 0;
}

static char *discovery_filter(packet_info *pinfo USER_DATA_PARAMETER)
{
    return g_strdup_printf("loti.discovery == %u", discovery_of(pinfo));
}

void register_conversations(int protocol_id)
{
    loti_id = protocol_id;
    register_conversation_table(protocol_id, true, add_conversation, add_endpoints);
    register_conversation_filter("loti", "LOTI discovery", has_discovery, discovery_filter USER_DATA_ARGUMENT);
    register_seq_analysis("loti", "LOTI nodes", protocol_id, NULL, TL_REQUIRES_COLUMNS, add_arrow);
}
