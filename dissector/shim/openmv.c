/* How OpenMV's packets reach the plugin, over UDP, TCP and USB. */
#include "shim.h"

#include <stdio.h>

#include <epan/conversation.h>
#include <epan/proto_data.h>
#include <epan/to_str.h>

#define PIECES_SHOWN 0
#define CAMERA_PORT 5555

static protocol openmv;
static dissector_handle_t udp_handle, tcp_handle, sigcomp;
static int before_sigcomp;
static heur_dtbl_entry_t *tcp_heuristic;

/* Shows the pieces of a run, and gives how many bytes of it they reach over. */
static size_t show_run(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, carriage run)
{
    packet seen = describe_packet(&openmv, tvb, pinfo, tree);
    run.at_end |= seen.length != seen.captured;
    run.shown = GPOINTER_TO_UINT(p_get_proto_data(pinfo->pool, pinfo, openmv.id, PIECES_SHOWN));
    size_t count = loti_openmv_cut(&seen, &run), reach = 0;
    p_remove_proto_data(pinfo->pool, pinfo, openmv.id, PIECES_SHOWN);
    p_add_proto_data(pinfo->pool, pinfo, openmv.id, PIECES_SHOWN, GUINT_TO_POINTER(run.shown + count));

    for (size_t i = 0; i < count; i++) {
        piece found = { 0 };
        const dissection *result = loti_openmv_piece(&seen, i, &found);
        tvbuff_t *bytes;
        if (found.offset == LENGTH_UNKNOWN) {
            bytes = add_bytes(tvb, pinfo, found.bytes, found.length, "Reassembled OpenMV");
        } else {
            bytes = tvb_new_subset_length(tvb, (int)found.offset, (int)found.length);
            reach = found.offset + found.length;
        }
        if (run.shown + i > 0) {
            col_append_str(pinfo->cinfo, COL_INFO, " | ");
            col_set_fence(pinfo->cinfo, COL_INFO);
        }
        show_packet(&openmv, result, bytes, pinfo, tree);
        col_set_fence(pinfo->cinfo, COL_INFO);
    }
    return reach;
}

static int dissect_datagram(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    if (pinfo->flags.in_error_pkt)
        return 0;
    show_run(tvb, pinfo, tree, (carriage){ .over = OVER_UDP, .at_end = true });
    return MAX((int)tvb_captured_length(tvb), 1);
}

static int dissect_segment(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    if (pinfo->flags.in_error_pkt)
        return 0;
    size_t reach = show_run(tvb, pinfo, tree, (carriage){ .over = OVER_TCP, .at_end = !pinfo->can_desegment });
    if (reach < tvb_captured_length(tvb)) {
        pinfo->desegment_offset = (int)reach;
        pinfo->desegment_len = DESEGMENT_ONE_MORE_SEGMENT;
    }
    return (int)tvb_captured_length(tvb);
}

static bool claim(tvbuff_t *tvb, packet_info *pinfo, carrier over, dissector_handle_t handle)
{
    packet seen = describe_packet(&openmv, tvb, pinfo, NULL);
    if (seen.quoted || !loti_openmv_recognise(&seen, over))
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
        packet seen = describe_packet(&openmv, tvb, pinfo, NULL);
        if (pinfo->can_desegment && loti_openmv_may_follow(&seen, pinfo->srcport == CAMERA_PORT)) {
            pinfo->desegment_offset = 0;
            pinfo->desegment_len = DESEGMENT_ONE_MORE_SEGMENT;
            return (int)seen.captured;
        }
    }
    /* Each call of a dissector counts this down. */
    pinfo->can_desegment = pinfo->saved_can_desegment;
    return call_dissector_only(sigcomp, tvb, pinfo, tree, data);
}

/* Wireshark reassembles no bulk transfers, so Rust keeps each endpoint's stream. */
static ws_bool try_transfer(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    carriage run = { .over = OVER_USB };
    run.from_host = strcmp(address_to_str(pinfo->pool, &pinfo->src), "host") == 0;
    const char *device = address_to_str(pinfo->pool, run.from_host ? &pinfo->dst : &pinfo->src);
    if (sscanf(device, "%hu.%hhu.%hhu", &run.bus, &run.device, &run.endpoint) != 3)
        return false;
    show_run(tvb, pinfo, tree, run);
    return p_get_proto_data(pinfo->pool, pinfo, openmv.id, PIECES_SHOWN) != NULL;
}

void register_openmv(void)
{
    register_table(&openmv, TABLE_OPENMV);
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
    tcp_heuristic = find_heur_dissector_by_unique_short_name("openmv_tcp");
    sigcomp = dissector_get_uint_handle(find_dissector_table("tcp.port"), CAMERA_PORT);
    if (sigcomp)
        dissector_add_uint("tcp.port", CAMERA_PORT, create_dissector_handle(try_before_sigcomp, before_sigcomp));
}
