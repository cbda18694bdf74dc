/* How LOTI's packets reach the plugin. */
#include "shim.h"

#include <epan/conversation.h>
#include <epan/ipproto.h>

#define UDP_HEADER 8

/* The handler of an IP protocol that the plugin stands in front of. */
typedef struct {
    uint8_t number;
    const char *parent, *name, *title;
    int id;
    dissector_handle_t original;
} watched;

static watched udp = { IP_PROTO_UDP, "udp", "udp_loti_first", "UDP, watched for LOTI", -1, NULL };
static watched icmp = { IP_PROTO_ICMP, "icmp", "icmp_loti_first", "ICMP, watched for LOTI", -1, NULL };
static watched icmpv6 = { IP_PROTO_ICMPV6, "icmpv6", "icmpv6_loti_first", "ICMPv6, watched for LOTI", -1, NULL };

static protocol loti;
static dissector_handle_t loti_handle;
static dissector_table_t udp_ports;
static heur_dtbl_entry_t *heuristic;
/* The ICMP message being dissected, which Wireshark does not pass on to what it quotes. */
static struct {
    uint32_t frame;
    uint8_t reporter[16], type_and_code[2];
} last_icmp;

static int dissect_loti(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    packet seen = describe_packet(&loti, tvb, pinfo, tree);
    if (last_icmp.frame == pinfo->num) {
        memcpy(seen.reporter, last_icmp.reporter, sizeof seen.reporter);
        memcpy(seen.icmp, last_icmp.type_and_code, sizeof seen.icmp);
    }
    const dissection *result = loti_dissect(&seen);
    /* A quoted copy gets one line and no protocol item, so that the filter "loti" passes it by. */
    if (seen.quoted && result) {
        show_items(&loti, result, tvb, pinfo, tree);
    } else {
        show_packet(&loti, result, tvb, pinfo, tree);
        feed_taps(&seen, pinfo);
    }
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
    return call_dissector_only(udp.original, tvb, pinfo, tree, data);
}

static int watch_icmp(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    if (tvb_captured_length(tvb) >= 2 && (size_t)pinfo->src.len <= sizeof last_icmp.reporter) {
        last_icmp.frame = pinfo->num;
        memcpy(last_icmp.reporter, pinfo->src.data, (size_t)pinfo->src.len);
        tvb_memcpy(tvb, last_icmp.type_and_code, 0, 2);
    }
    const watched *which = pinfo->match_uint == IP_PROTO_ICMP ? &icmp : &icmpv6;
    return call_dissector_only(which->original, tvb, pinfo, tree, data);
}

/* Whether a request is unanswered or merely pending depends on when the capture ends. */
static int note_time(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree _U_, void *data _U_)
{
    if (!PINFO_FD_VISITED(pinfo)) {
        packet seen = describe_packet(&loti, tvb, pinfo, NULL);
        loti_reach(&seen);
    }
    return 0;
}

static void stand_before(watched *handler, dissector_t watcher)
{
    handler->original = dissector_get_uint_handle(find_dissector_table("ip.proto"), handler->number);
    if (handler->original)
        dissector_add_uint("ip.proto", handler->number, create_dissector_handle(watcher, handler->id));
}

void register_loti(void)
{
    register_table(&loti, TABLE_LOTI);
    loti_handle = register_dissector("loti", dissect_loti, loti.id);
    register_preferences(loti.id);
    register_taps(loti.id);
    watched *handlers[] = { &udp, &icmp, &icmpv6 };
    for (size_t i = 0; i < G_N_ELEMENTS(handlers); i++) {
        watched *handler = handlers[i];
        handler->id = register_shadow(handler->title, handler->name, proto_get_id_by_filter_name(handler->parent));
    }
    int clock = register_shadow("LOTI's end of capture", "loti_capture_end", loti.id);
    register_postdissector(create_dissector_handle(note_time, clock));
}

void hand_off_loti(void)
{
    dissector_add_for_decode_as_with_preference("udp.port", loti_handle);
    heur_dissector_add("udp", dissect_if_loti, "LOTI over UDP", "loti_udp", loti.id, HEURISTIC_ENABLE);
    heuristic = find_heur_dissector_by_unique_short_name("loti_udp");
    udp_ports = find_dissector_table("udp.port");
    stand_before(&udp, watch_udp);
    stand_before(&icmp, watch_icmp);
    stand_before(&icmpv6, watch_icmp);
}
