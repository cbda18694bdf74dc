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
    const ProtocolTable *table;
    int id;
    int *fields;
    int *subtrees; /* one for each field, then the protocol's own */
    expert_field *findings;
    heur_dtbl_entry_t *heuristic; /* over UDP */
} protocol;

static inline nstime_t time_of(int64_t nanoseconds)
{
    return (nstime_t){ (time_t)(nanoseconds / 1000000000), (int)(nanoseconds % 1000000000) };
}

/* tree.c */
void register_table(protocol *proto, const char *name);
int register_shadow(const char *title, const char *name, int parent);
const protocol *protocol_at(size_t index);
proto_item **show_items(const protocol *proto, const Drawing *result, tvbuff_t *tvb, packet_info *pinfo,
                        proto_tree *parent);
tvbuff_t *add_bytes(tvbuff_t *tvb, packet_info *pinfo, const uint8_t *bytes, size_t length, const char *title);
void show_packet(const protocol *proto, const Drawing *result, tvbuff_t *tvb, packet_info *pinfo,
                 proto_tree *tree);

/* visits.c */
Visit describe_visit(tvbuff_t *tvb, packet_info *pinfo);
bool recognise(const protocol *proto, tvbuff_t *tvb, packet_info *pinfo, Over over);
size_t show_visit(const protocol *proto, Visit *visit, tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree);
int show_datagram(const protocol *proto, tvbuff_t *tvb, packet_info *pinfo, proto_tree *tree);
unsigned packets_shown(packet_info *pinfo);
void register_frame_end(int parent);

/* preferences.c */
void register_preferences(int protocol_id);

/* files.c */
void register_proof_files(void);

/* conversations.c */
void register_conversations(int protocol_id);
void note_discovery(uint32_t discovery, packet_info *pinfo);

/* taps.c */
void register_taps(int protocol_id);
void register_statistics(void);
void feed_taps(const Visit *visit, size_t index, packet_info *pinfo);

/* Each file in protocols/ defines these two. The build lists the files in PROTOCOLS. */
#define DECLARE(name) void register_##name(void), hand_off_##name(void);
PROTOCOLS(DECLARE)
