/* What the shim's files share. */
#pragma once

#define WS_BUILD_DLL
#include <wireshark.h>
#include <ws_version.h>

#include <epan/expert.h>
#include <epan/packet.h>
#include <epan/prefs.h>

#include "bridge.h"

/* Callbacks went from gboolean to bool, the table editor's in 4.2 and the others in 4.4. */
#define WIRESHARK_AT_LEAST(major, minor) \
    (WIRESHARK_VERSION_MAJOR * 100 + WIRESHARK_VERSION_MINOR >= (major) * 100 + (minor))
#if WIRESHARK_AT_LEAST(4, 3)
typedef bool ws_bool;
#else
typedef gboolean ws_bool;
#endif
#if WIRESHARK_AT_LEAST(4, 1)
typedef bool uat_bool;
#else
typedef gboolean uat_bool;
#endif

/* A protocol's table, and the ids that Wireshark gave to its rows. */
typedef struct {
    const protocol_table *table;
    int id;
    int *fields;
    int *subtrees; /* one for each field, then the protocol's own */
    expert_field *findings;
} protocol;

static inline nstime_t time_of(int64_t nanoseconds)
{
    return (nstime_t){ (time_t)(nanoseconds / 1000000000), (int)(nanoseconds % 1000000000) };
}

/* tree.c */
void register_table(protocol *proto, table_index index);
int register_shadow(const char *title, const char *name, int parent);
packet describe_packet(const protocol *proto, tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree);
void show_items(const protocol *proto, const dissection *result, tvbuff_t *tvb, packet_info *pinfo,
                proto_tree *parent);
tvbuff_t *add_bytes(tvbuff_t *tvb, packet_info *pinfo, const uint8_t *bytes, size_t length,
                    const char *title);
void show_packet(const protocol *proto, const dissection *result, tvbuff_t *tvb, packet_info *pinfo,
                 proto_tree *tree);

/* preferences.c */
void register_preferences(int protocol_id);

/* taps.c */
void register_taps(int protocol_id);
void register_statistics(void);
void feed_taps(const packet *seen, packet_info *pinfo);

/* loti.c */
void register_loti(void);
void hand_off_loti(void);

/* openmv.c */
void register_openmv(void);
void hand_off_openmv(void);

/* opennngp.c */
void register_opennngp(void);
void hand_off_opennngp(void);
