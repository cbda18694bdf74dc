/* The Rust side, as C sees it. src/bridge.rs declares the same types.
 *
 * Wireshark's exceptions are longjmps, which must never cross a Rust frame. So Rust never calls
 * Wireshark: it returns flat lists, which it owns and keeps until the next call. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum {
    KIND_GROUP,
    KIND_BYTES,
    KIND_DECIMAL,
    KIND_HEX,
    KIND_FLAG,
    KIND_SIGNED,
    KIND_FLOAT,
    KIND_DATE,
    KIND_DURATION,
    KIND_TEXT,
    KIND_FRAME,
    KIND_REQUEST_FRAME,
    KIND_RESPONSE_FRAME,
} field_kind;

typedef struct {
    uint32_t value;
    const char *name;
} named_value;

typedef struct {
    const char *name, *label, *help;
    field_kind kind;
    uint8_t bits;
    uint32_t mask;
    const named_value *names; /* NULL, or ended by a NULL name */
} field_row;

typedef struct {
    const char *name, *meaning;
    bool is_error, is_malformed;
} finding_row;

typedef struct {
    const char *name, *short_title, *title;
    const field_row *fields;
    size_t field_count;
    const finding_row *findings;
    size_t finding_count;
} protocol_table;

typedef enum { TABLE_LOTI, TABLE_OPENMV, TABLE_OPENNNGP } table_index;

typedef struct {
    uint16_t field;
    uint8_t depth;
    bool generated, hidden;
    int32_t start, length;
    int64_t number; /* holds the bits of an unsigned value too */
    float real;
    const char *text; /* the value of a text field */
    const char *line; /* NULL, or the whole line to show */
} tree_item;

typedef struct {
    uint16_t finding;
    int32_t start, length;
    const char *message;
} tree_finding;

typedef struct {
    const char *summary, *heading;
    const tree_item *items;
    size_t item_count;
    /* Items from `joined_from` on count in these bytes, a message joined from several packets. */
    const uint8_t *joined;
    size_t joined_length, joined_from;
    const tree_finding *findings;
    size_t finding_count;
} dissection;

#define LENGTH_UNKNOWN SIZE_MAX

typedef struct {
    uint32_t frame;
    bool revisited;
    bool quoted; /* inside an ICMP error */
    bool wants_summary, wants_tree;
    bool has_time;
    int64_t seconds, nanoseconds;
    uint8_t address_length; /* 4, 16, or 0 if it is not IP */
    uint8_t src[16], dst[16];
    uint16_t src_port, dst_port;
    const uint8_t *bytes;
    size_t captured, length;
    /* If it is quoted: who sent the ICMP error, and its type and code. */
    uint8_t reporter[16], icmp[2];
} packet;

const protocol_table *loti_table(table_index index);

/* Forgets the last file, and the names and keys of the preferences. */
void loti_reset(bool checks);
bool loti_is_node_id(const char *text);
void loti_name_node(const char *id, const char *name);
bool loti_add_keys(const char *text);

bool loti_recognise(const packet *seen);
/* NULL if the plugin itself failed. */
const dissection *loti_dissect(const packet *seen);

/* A frame of any protocol has been read: only its time is looked at. */
void loti_reach(const packet *seen);

typedef struct {
    const char *name, *kind;
    const uint8_t *bytes;
    size_t length;
} exported_file;

typedef struct {
    const char *type, *verdict, *sender;
    const char *codes;     /* of the findings, with commas between them */
    int64_t response_time; /* nanoseconds, or negative if there is none */
    bool is_last_hop;
    size_t file_count;
    exported_file files[2];
} facts;

/* For a packet that has just been dissected. NULL if the plugin itself failed. */
const facts *loti_facts(const packet *seen, bool with_files);

typedef enum { OVER_UDP, OVER_TCP, OVER_USB } carrier;

/* One run of OpenMV's bytes: a datagram, a TCP segment or a USB transfer. */
typedef struct {
    carrier over;
    bool at_end;    /* nothing more can follow it */
    uint32_t shown; /* how many pieces of this frame came before it */
    uint16_t bus;   /* these four are for USB */
    uint8_t device, endpoint;
    bool from_host;
} carriage;

typedef struct {
    const uint8_t *bytes;
    size_t length;
    size_t offset; /* in the run, or LENGTH_UNKNOWN if it began in an earlier frame */
} piece;

bool loti_openmv_recognise(const packet *seen, carrier over);
bool loti_openmv_may_follow(const packet *seen, bool from_camera);
/* Cuts a run into pieces, and counts them. Over TCP, what they leave over needs more bytes. */
size_t loti_openmv_cut(const packet *seen, const carriage *run);
/* One of the pieces just cut. NULL if the plugin itself failed. */
const dissection *loti_openmv_piece(const packet *seen, size_t index, piece *found);

bool loti_opennngp_recognise(const packet *seen);
const dissection *loti_opennngp_dissect(const packet *seen);
