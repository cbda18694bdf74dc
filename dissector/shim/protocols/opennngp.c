/* How OpenNNGP's datagrams reach the plugin. */
#include "shim.h"

#include <epan/conversation.h>

static protocol opennngp;
static dissector_handle_t handle;

static int dissect_opennngp(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    return show_datagram(&opennngp, tvb, pinfo, tree);
}

static ws_bool dissect_if_opennngp(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    if (pinfo->flags.in_error_pkt || !recognise(&opennngp, tvb, pinfo, OVER_UDP))
        return false;
    conversation_set_dissector_from_frame_number(find_or_create_conversation(pinfo), pinfo->num, handle);
    return dissect_opennngp(tvb, pinfo, tree, data);
}

void register_opennngp(void)
{
    register_table(&opennngp, "opennngp");
    handle = register_dissector("opennngp", dissect_opennngp, opennngp.id);
}

void hand_off_opennngp(void)
{
    dissector_add_for_decode_as_with_preference("udp.port", handle);
    /* With no magic number, chance would take too much. */
    heur_dissector_add("udp", dissect_if_opennngp, "OpenNNGP over UDP", "opennngp_udp", opennngp.id,
                       HEURISTIC_DISABLE);
}
