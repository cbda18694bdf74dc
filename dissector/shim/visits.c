/* Hands Rust the bytes that reach any protocol's dissector, and shows the packets that it finds. */
#include "shim.h"

#include <epan/proto_data.h>

#define PACKETS_SHOWN 0

static int frame_end = -1, ipv4 = -1, ipv6 = -1;

static uint8_t count_tunnels(packet_info *pinfo)
{
    unsigned headers = 0;
    for (wmem_list_frame_t *layer = wmem_list_head(pinfo->layers); layer; layer = wmem_list_frame_next(layer)) {
        int id = GPOINTER_TO_INT(wmem_list_frame_data(layer));
        headers += id == ipv4 || id == ipv6;
    }
    return (uint8_t)(headers ? MIN(headers - 1, UINT8_MAX) : 0);
}

Visit describe_visit(tvbuff_t *tvb, packet_info *pinfo)
{
    Visit visit = {
        .frame = pinfo->num,
        .revisited = PINFO_FD_VISITED(pinfo),
        .quoted = pinfo->flags.in_error_pkt,
        .wants_summary = pinfo->cinfo != NULL,
        .has_time = (pinfo->presence_flags & PINFO_HAS_TS) != 0,
        .seconds = pinfo->abs_ts.secs,
        .nanoseconds = pinfo->abs_ts.nsecs,
        .src_port = (uint16_t)pinfo->srcport,
        .dst_port = (uint16_t)pinfo->destport,
        .vlan = (uint16_t)pinfo->vlan_id,
        .tunnels = count_tunnels(pinfo),
        .captured = tvb_captured_length(tvb),
        /* A first fragment on its own passes for the whole. */
        .length = pinfo->fragmented ? LENGTH_UNKNOWN : tvb_reported_length(tvb),
    };
    visit.bytes = visit.captured ? tvb_get_ptr(tvb, 0, (int)visit.captured) : NULL;
    bool is_ip = pinfo->src.type == AT_IPv4 || pinfo->src.type == AT_IPv6;
    if (is_ip && pinfo->dst.type == pinfo->src.type) {
        visit.address_length = (uint8_t)pinfo->src.len;
        memcpy(visit.src, pinfo->src.data, visit.address_length);
        memcpy(visit.dst, pinfo->dst.data, visit.address_length);
    }
    return visit;
}

bool recognise(const protocol *proto, tvbuff_t *tvb, packet_info *pinfo, Over over)
{
    Visit visit = describe_visit(tvb, pinfo);
    visit.over = over;
    return loti_recognise(proto->table->index, &visit);
}

unsigned packets_shown(packet_info *pinfo)
{
    return GPOINTER_TO_UINT(p_get_proto_data(pinfo->pool, pinfo, frame_end, PACKETS_SHOWN));
}

/* Lets Rust see the frame's IP header, for what it says of fragments and ICMP errors. */
static void scan_frame(packet_info *pinfo)
{
    for (GSList *source = pinfo->data_src; source && !PINFO_FD_VISITED(pinfo); source = source->next) {
        Visit visit = describe_visit(get_data_source_tvb(source->data), pinfo);
        if (loti_scan(&visit))
            return;
    }
}

/* Shows the packets that Rust has just counted, and gives how many of the bytes they reach over. */
static size_t show_packets(size_t count, Visit *visit, tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree)
{
    size_t reach = 0;
    for (size_t i = 0; i < count; i++) {
        Piece piece;
        DISSECTOR_ASSERT_HINT(loti_piece(i, &piece), "the plugin failed on this packet");
        const protocol *proto = protocol_at(piece.protocol);
        if (!proto || !proto_is_protocol_enabled(find_protocol_by_id(proto->id)))
            continue;
        tvbuff_t *bytes = tvb;
        if (piece.offset == ELSEWHERE) {
            if (visit->over == OVER_UDP && proto->heuristic && !proto->heuristic->enabled)
                continue;
            const char *title = wmem_strdup_printf(pinfo->pool, "Reassembled %s", proto->table->short_title);
            bytes = add_bytes(tvb, pinfo, piece.bytes, piece.length, title);
        } else {
            if (piece.length != visit->captured)
                bytes = tvb_new_subset_length(tvb, (int)piece.offset, (int)piece.length);
            reach = piece.offset + piece.length;
        }
        visit->wants_tree = proto_field_is_referenced(tree, proto->id);
        const Drawing *drawing = loti_draw(visit, i);
        DISSECTOR_ASSERT_HINT(drawing, "the plugin failed on this packet");
        if (visit->shown + i > 0) {
            col_append_str(pinfo->cinfo, COL_INFO, " | ");
            col_set_fence(pinfo->cinfo, COL_INFO);
        }
        show_packet(proto, drawing, bytes, pinfo, tree);
        col_set_fence(pinfo->cinfo, COL_INFO);
        note_discovery(drawing->discovery, pinfo);
        feed_taps(visit, i, pinfo);
    }
    return reach;
}

size_t show_visit(const protocol *proto, Visit *visit, tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree)
{
    /* If these bytes were joined, the fragment that completed them comes first. */
    if (pinfo->data_src && pinfo->data_src->next)
        scan_frame(pinfo);
    visit->shown = packets_shown(pinfo);
    size_t count = loti_inspect(proto->table->index, visit);
    if (visit->shown)
        p_remove_proto_data(pinfo->pool, pinfo, frame_end, PACKETS_SHOWN);
    p_add_proto_data(pinfo->pool, pinfo, frame_end, PACKETS_SHOWN, GUINT_TO_POINTER(visit->shown + count));
    return show_packets(count, visit, tvb, pinfo, tree);
}

int show_datagram(const protocol *proto, tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree)
{
    Visit visit = describe_visit(tvb, pinfo);
    if (visit.quoted)
        return 0;
    show_visit(proto, &visit, tvb, pinfo, tree);
    if (visit.revisited && visit.length == LENGTH_UNKNOWN)
        col_set_str(pinfo->cinfo, COL_INFO, "First IP fragment of a datagram");
    /* Zero would mean "not mine". */
    return MAX((int)visit.captured, 1);
}

/* Runs after all other dissectors, on every frame. Only here can a datagram that never came whole
 * be shown, and only here does the time of other traffic become known. */
static int end_frame(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    scan_frame(pinfo);
    Visit visit = describe_visit(tvb, pinfo);
    visit.shown = packets_shown(pinfo);
    size_t count = loti_end_frame(&visit);
    if (count && !visit.shown)
        col_clear(pinfo->cinfo, COL_INFO);
    show_packets(count, &visit, tvb, pinfo, tree);
    return 0;
}

void register_frame_end(int parent)
{
    frame_end = register_shadow("LOTI's end of capture", "loti_capture_end", parent);
    ipv4 = proto_get_id_by_filter_name("ip");
    ipv6 = proto_get_id_by_filter_name("ipv6");
    register_postseq_cleanup_routine(loti_end_pass);
    register_postdissector(create_dissector_handle(end_frame, frame_end));
}
