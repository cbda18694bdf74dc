/* How LOTI's packets reach the plugin. */
#include "shim.h"

#include <epan/conversation.h>
#include <epan/ipproto.h>

#define UDP_HEADER 8

static protocol loti;
static dissector_handle_t loti_handle, udp_handle;
static dissector_table_t udp_ports;
static heur_dtbl_entry_t *heuristic;
static int udp_watcher = -1;

static int dissect_loti(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    packet seen = describe_packet(&loti, tvb, pinfo, tree);
    const dissection *result = loti_dissect(&seen);
    /* A quoted copy gets one line and no protocol item, so that the filter "loti" passes it by. */
    if (seen.quoted && result)
        show_items(&loti, result, tvb, tree);
    else
        show_packet(&loti, result, tvb, pinfo, tree);
    /* Zero would mean "not mine". */
    return MAX((int)seen.captured, 1);
}

static ws_bool dissect_if_loti(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    packet seen = describe_packet(&loti, tvb, pinfo, NULL);
    return loti_recognise(&seen) && dissect_loti(tvb, pinfo, tree, data);
}

static void claim_if_loti(tvbuff_t *tvb, packet_info *pinfo)
{
    if (tvb_captured_length(tvb) < UDP_HEADER)
        return;
    packet seen = describe_packet(&loti, tvb, pinfo, NULL);
    seen.src_port = tvb_get_ntohs(tvb, 0);
    seen.dst_port = tvb_get_ntohs(tvb, 2);
    size_t stated = tvb_get_ntohs(tvb, 4);
    seen.length = (stated < UDP_HEADER ? tvb_reported_length(tvb) : stated) - UDP_HEADER;
    seen.captured = MIN(seen.captured - UDP_HEADER, seen.length);
    seen.bytes += UDP_HEADER;
    /* The user's Decode As has the last word. */
    if (!loti_recognise(&seen) || dissector_is_uint_changed(udp_ports, seen.src_port) ||
        dissector_is_uint_changed(udp_ports, seen.dst_port))
        return;

    conversation_t *talk = find_conversation(pinfo->num, &pinfo->src, &pinfo->dst, CONVERSATION_UDP,
                                             seen.src_port, seen.dst_port, 0);
    if (!talk)
        talk = conversation_new(pinfo->num, &pinfo->src, &pinfo->dst, CONVERSATION_UDP,
                                seen.src_port, seen.dst_port, 0);
    if (conversation_get_dissector(talk, pinfo->num) != loti_handle)
        conversation_set_dissector_from_frame_number(talk, pinfo->num, loti_handle);
}

/* UDP asks a port's owner before any heuristic, and hundreds of ports have one: 7000 is AFS's.
 * Only a conversation's dissector comes earlier. So this stands between IP and UDP, and claims
 * LOTI's conversations just before UDP looks. All other traffic goes through untouched. */
static int watch_udp(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    if (!PINFO_FD_VISITED(pinfo) && heuristic->enabled && proto_is_protocol_enabled(heuristic->protocol))
        claim_if_loti(tvb, pinfo);
    return call_dissector_only(udp_handle, tvb, pinfo, tree, data);
}

void register_loti(void)
{
    register_table(&loti, TABLE_LOTI);
    loti_handle = register_dissector("loti", dissect_loti, loti.id);
    register_preferences(loti.id);
    /* In name only, it adds no layer to a frame, and is enabled just when UDP is. */
    udp_watcher = proto_register_protocol_in_name_only("UDP, watched for LOTI", "UDP (LOTI first)",
                                                       "udp_loti_first",
                                                       proto_get_id_by_filter_name("udp"), FT_PROTOCOL);
}

void hand_off_loti(void)
{
    dissector_add_for_decode_as_with_preference("udp.port", loti_handle);
    heur_dissector_add("udp", dissect_if_loti, "LOTI over UDP", "loti_udp", loti.id, HEURISTIC_ENABLE);
    heuristic = find_heur_dissector_by_unique_short_name("loti_udp");
    udp_ports = find_dissector_table("udp.port");
    udp_handle = dissector_get_uint_handle(find_dissector_table("ip.proto"), IP_PROTO_UDP);
    if (udp_handle)
        dissector_add_uint("ip.proto", IP_PROTO_UDP, create_dissector_handle(watch_udp, udp_watcher));
}
