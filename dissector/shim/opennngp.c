/* How OpenNNGP's datagrams reach the plugin. */
#include "shim.h"

#include <epan/conversation.h>

static protocol opennngp;
static dissector_handle_t handle;

static int dissect_opennngp(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data _U_)
{
    packet seen = describe_packet(&opennngp, tvb, pinfo, tree);
    if (seen.quoted)
        return 0;
    show_packet(&opennngp, loti_opennngp_dissect(&seen), tvb, pinfo, tree);
    return MAX((int)seen.captured, 1);
}

static ws_bool dissect_if_opennngp(tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree, void *data)
{
    packet seen = describe_packet(&opennngp, tvb, pinfo, NULL);
    if (seen.quoted || !loti_opennngp_recognise(&seen))
        return false;
    conversation_set_dissector_from_frame_number(find_or_create_conversation(pinfo), pinfo->num, handle);
    return dissect_opennngp(tvb, pinfo, tree, data);
}

void register_opennngp(void)
{
    register_table(&opennngp, TABLE_OPENNNGP);
    handle = register_dissector("opennngp", dissect_opennngp, opennngp.id);
}

void hand_off_opennngp(void)
{
    dissector_add_for_decode_as_with_preference("udp.port", handle);
    /* With no magic number, chance would take too much. */
    heur_dissector_add("udp", dissect_if_opennngp, "OpenNNGP over UDP", "opennngp_udp", opennngp.id,
                       HEURISTIC_DISABLE);
}
