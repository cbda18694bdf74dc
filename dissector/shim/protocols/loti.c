/* How LOTI's packets reach the plugin. */
#include "shim.h"

#include <epan/conversation.h>

#define UDP_PROTOCOL 17
#define UDP_HEADER 8

static protocol loti;
static dissector_handle_t loti_handle, udp_handle;
static dissector_table_t udp_ports;
static int before_udp;

static int dissect_loti(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    if (!pinfo->flags.in_error_pkt)
        return show_datagram(&loti, tvb, pinfo, tree);
    /* A quoted copy gets one line and no protocol item, so that the filter "loti" passes it by. */
    Visit visit = describe_visit(tvb, pinfo);
    const Drawing *quote = loti_draw_quote(&visit);
    DISSECTOR_ASSERT_HINT(quote, "the plugin failed on this packet");
    show_items(&loti, quote, tvb, pinfo, tree);
    return MAX((int)visit.captured, 1);
}

static ws_bool dissect_if_loti(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    return recognise(&loti, tvb, pinfo, OVER_UDP) && dissect_loti(tvb, pinfo, tree, data);
}

static ws_bool dissect_if_proof(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    uint8_t start[8];
    if (tvb_captured_length(tvb) < sizeof start || !loti_proof_limit(tvb_memcpy(tvb, start, 0, sizeof start)))
        return false;
    Visit visit = describe_visit(tvb, pinfo);
    visit.over = OVER_FILE;
    show_visit(&loti, &visit, tvb, pinfo, tree);
    return true;
}

/* The conversation that UDP is about to look for. With deinterlacing, that depends on more than the ports. */
static conversation_t *conversation_of(const Visit *visit, packet_info *pinfo)
{
    packet_info as_udp = *pinfo;
    as_udp.ptype = PT_UDP;
    as_udp.srcport = visit->src_port;
    as_udp.destport = visit->dst_port;
    as_udp.use_conv_addr_port_endpoints = false;
    as_udp.conv_elements = NULL;
#if WIRESHARK_AT_LEAST(4, 5)
    conversation_t *talk = find_conversation_strat(&as_udp, CONVERSATION_UDP, 0, false);
    return talk ? talk : conversation_new_strat(&as_udp, CONVERSATION_UDP, 0);
#else
    return find_or_create_conversation(&as_udp);
#endif
}

static void claim_if_loti(tvbuff_t *tvb, packet_info *pinfo)
{
    if (tvb_captured_length(tvb) < UDP_HEADER)
        return;
    Visit visit = describe_visit(tvb, pinfo);
    visit.src_port = tvb_get_ntohs(tvb, 0);
    visit.dst_port = tvb_get_ntohs(tvb, 2);
    unsigned stated = tvb_get_ntohs(tvb, 4);
    visit.length = (stated < UDP_HEADER ? tvb_reported_length(tvb) : stated) - UDP_HEADER;
    visit.captured = MIN(visit.captured - UDP_HEADER, visit.length);
    visit.bytes += UDP_HEADER;
    /* The user's Decode As has the last word. */
    if (!loti_recognise(loti.table->index, &visit) || dissector_is_uint_changed(udp_ports, visit.src_port) ||
        dissector_is_uint_changed(udp_ports, visit.dst_port))
        return;

    conversation_t *talk = conversation_of(&visit, pinfo);
    if (conversation_get_dissector(talk, pinfo->num) != loti_handle)
        conversation_set_dissector_from_frame_number(talk, pinfo->num, loti_handle);
}

/* UDP asks a port's owner before any heuristic, and hundreds of ports have one: 7000 is AFS's.
 * Only a conversation's dissector comes earlier. So this stands between IP and UDP, and claims
 * LOTI's conversations just before UDP looks. A tap or a post-dissector would run too late.
 * All other traffic goes through untouched. */
static int watch_udp(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    if (!PINFO_FD_VISITED(pinfo) && loti.heuristic->enabled && proto_is_protocol_enabled(loti.heuristic->protocol))
        claim_if_loti(tvb, pinfo);
    return call_dissector_only(udp_handle, tvb, pinfo, tree, data);
}

void register_loti(void)
{
    register_table(&loti, "loti");
    loti_handle = register_dissector("loti", dissect_loti, loti.id);
    register_preferences(loti.id);
    register_taps(loti.id);
    register_conversations(loti.id);
    register_proof_files();
    before_udp = register_shadow("UDP, watched for LOTI", "udp_loti_first", proto_get_id_by_filter_name("udp"));
    register_frame_end(loti.id);
}

void hand_off_loti(void)
{
    dissector_add_for_decode_as_with_preference("udp.port", loti_handle);
    heur_dissector_add("udp", dissect_if_loti, "LOTI over UDP", "loti_udp", loti.id, HEURISTIC_ENABLE);
    loti.heuristic = find_heur_dissector_by_unique_short_name("loti_udp");
    heur_dissector_add("wtap_file", dissect_if_proof, "LOTI proof file", "loti_file", loti.id, HEURISTIC_ENABLE);
    udp_ports = find_dissector_table("udp.port");
    udp_handle = dissector_get_uint_handle(find_dissector_table("ip.proto"), UDP_PROTOCOL);
    if (udp_handle)
        dissector_add_uint("ip.proto", UDP_PROTOCOL, create_dissector_handle(watch_udp, before_udp));
}
