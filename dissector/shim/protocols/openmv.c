/* How OpenMV's packets reach the plugin, over UDP, TCP and USB. */
#include "shim.h"

#include <stdio.h>

#include <epan/conversation.h>
#include <epan/to_str.h>

#define CAMERA_PORT 5555

static protocol openmv;
static dissector_handle_t udp_handle, tcp_handle, sigcomp;
static int before_sigcomp;
static heur_dtbl_entry_t *tcp_heuristic;

static int dissect_datagram(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    return show_datagram(&openmv, tvb, pinfo, tree);
}

static int dissect_segment(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    Visit visit = describe_visit(tvb, pinfo);
    if (visit.quoted)
        return 0;
    visit.over = OVER_TCP;
    visit.at_end = !pinfo->can_desegment;
    visit.length = tvb_reported_length(tvb);
    size_t reach = show_visit(&openmv, &visit, tvb, pinfo, tree);
    if (reach < visit.captured) {
        pinfo->desegment_offset = (int)reach;
        pinfo->desegment_len = DESEGMENT_ONE_MORE_SEGMENT;
    }
    return (int)visit.captured;
}

static bool claim(tvbuff_t *tvb, packet_info *pinfo, Over over, dissector_handle_t handle)
{
    if (pinfo->flags.in_error_pkt || !recognise(&openmv, tvb, pinfo, over))
        return false;
    conversation_set_dissector_from_frame_number(find_or_create_conversation(pinfo), pinfo->num, handle);
    return true;
}

static ws_bool try_datagram(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    return claim(tvb, pinfo, OVER_UDP, udp_handle) && dissect_datagram(tvb, pinfo, tree, data);
}

static ws_bool try_segment(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    return claim(tvb, pinfo, OVER_TCP, tcp_handle) && dissect_segment(tvb, pinfo, tree, data);
}

/* SigComp owns the camera's port. Over UDP it declines what is not its own, and the heuristic gets
 * that. Over TCP it throws on a short segment, and a stream's first bytes would be lost. */
static int try_before_sigcomp(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    if (tcp_heuristic->enabled && proto_is_protocol_enabled(tcp_heuristic->protocol)) {
        if (try_segment(tvb, pinfo, tree, data))
            return (int)tvb_captured_length(tvb);
        Visit visit = describe_visit(tvb, pinfo);
        visit.from_device = pinfo->srcport == CAMERA_PORT;
        if (pinfo->can_desegment && loti_may_follow(openmv.table->index, &visit)) {
            pinfo->desegment_offset = 0;
            pinfo->desegment_len = DESEGMENT_ONE_MORE_SEGMENT;
            return (int)visit.captured;
        }
    }
    /* Each call of a dissector counts this down. */
    pinfo->can_desegment = pinfo->saved_can_desegment;
    return call_dissector_only(sigcomp, tvb, pinfo, tree, data);
}

/* Wireshark reassembles no bulk transfers, so Rust keeps each endpoint's stream. */
static ws_bool try_transfer(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    Visit visit = describe_visit(tvb, pinfo);
    visit.over = OVER_USB;
    visit.from_device = strcmp(address_to_str(pinfo->pool, &pinfo->src), "host") != 0;
    const char *device = address_to_str(pinfo->pool, visit.from_device ? &pinfo->src : &pinfo->dst);
    if (sscanf(device, "%hu.%hhu.%hhu", &visit.usb_bus, &visit.usb_device, &visit.usb_endpoint) != 3)
        return false;
    show_visit(&openmv, &visit, tvb, pinfo, tree);
    return packets_shown(pinfo) > 0;
}

void register_openmv(void)
{
    register_table(&openmv, "openmv");
    udp_handle = register_dissector("openmv", dissect_datagram, openmv.id);
    tcp_handle = register_dissector("openmv.tcp", dissect_segment, openmv.id);
    before_sigcomp = register_shadow("SigComp, watched for OpenMV", "sigcomp_openmv_first",
                                     proto_get_id_by_filter_name("sigcomp"));
}

void hand_off_openmv(void)
{
    dissector_add_for_decode_as_with_preference("udp.port", udp_handle);
    dissector_add_for_decode_as_with_preference("tcp.port", tcp_handle);
    heur_dissector_add("udp", try_datagram, "OpenMV over UDP", "openmv_udp", openmv.id, HEURISTIC_ENABLE);
    heur_dissector_add("tcp", try_segment, "OpenMV over TCP", "openmv_tcp", openmv.id, HEURISTIC_ENABLE);
    heur_dissector_add("usb.bulk", try_transfer, "OpenMV over USB", "openmv_usb", openmv.id, HEURISTIC_ENABLE);
    openmv.heuristic = find_heur_dissector_by_unique_short_name("openmv_udp");
    tcp_heuristic = find_heur_dissector_by_unique_short_name("openmv_tcp");
    sigcomp = dissector_get_uint_handle(find_dissector_table("tcp.port"), CAMERA_PORT);
    if (sigcomp)
        dissector_add_uint("tcp.port", CAMERA_PORT, create_dissector_handle(try_before_sigcomp, before_sigcomp));
}
