/* Statistics, response times and Export Objects. */
#include "shim.h"

#include <epan/export_object.h>
#include <epan/srt_table.h>
#include <epan/stats_tree.h>
#include <epan/tap.h>
#include <wsutil/str_util.h>

enum { TO_ORIGINATOR, TO_RELAY, SRT_ROWS };

static int datagram_tap = -1, file_tap = -1;

static const char *keep(packet_info *pinfo, const char *text)
{
    return wmem_strdup(pinfo->pool, text);
}

/* Taps run once the frame is dissected, when Rust's lists may be gone, so they get copies. */
void feed_taps(const Visit *visit, size_t index, packet_info *pinfo)
{
    bool wants_files = have_tap_listener(file_tap);
    if (!wants_files && !have_tap_listener(datagram_tap))
        return;
    const Facts *known = loti_facts(visit, index, wants_files);
    if (!known)
        return;
    Facts *copy = wmem_memdup(pinfo->pool, known, sizeof *known);
    copy->kind = keep(pinfo, known->kind);
    copy->verdict = keep(pinfo, known->verdict);
    copy->sender = keep(pinfo, known->sender);
    copy->sender_name = keep(pinfo, known->sender_name);
    copy->receiver_name = keep(pinfo, known->receiver_name);
    copy->source = keep(pinfo, known->source);
    copy->incidents = keep(pinfo, known->incidents);
    copy->outcome = keep(pinfo, known->outcome);
    copy->cause = keep(pinfo, known->cause);
    copy->codes = keep(pinfo, known->codes);
    for (size_t i = 0; i < known->file_count; i++) {
        const ExportedFile *file = &known->files[i];
        copy->files[i].name = keep(pinfo, file->name);
        copy->files[i].kind = keep(pinfo, file->kind);
        copy->files[i].bytes = wmem_memdup(pinfo->pool, file->bytes, file->length);
    }
    tap_queue_packet(datagram_tap, pinfo, copy);
    if (copy->file_count)
        tap_queue_packet(file_tap, pinfo, copy);
}

enum { TYPES, VERDICTS, SENDERS, FINDINGS, OUTCOMES, INCIDENTS };
static const char *const branches[] = { "Datagrams by type", "Verdicts", "Senders", "Findings", "Queries by outcome",
                                        "Incidents" };
static int branch_ids[G_N_ELEMENTS(branches)];

static void start_tree(stats_tree *tree)
{
    for (size_t i = 0; i < G_N_ELEMENTS(branches); i++)
        branch_ids[i] = stats_tree_create_node(tree, branches[i], 0, STAT_DT_INT, true);
}

static int count(stats_tree *tree, size_t branch, const char *leaf)
{
    tick_stat_node(tree, branches[branch], 0, false);
    return tick_stat_node(tree, leaf, branch_ids[branch], branch == OUTCOMES);
}

static tap_packet_status count_datagram(stats_tree *tree, packet_info *pinfo, epan_dissect_t *edt _U_,
                                        const void *data, tap_flags_t flags _U_)
{
    const Facts *known = data;
    count(tree, TYPES, known->kind);
    count(tree, VERDICTS, known->verdict);
    count(tree, SENDERS, known->sender);
    for (char **code = wmem_strsplit(pinfo->pool, known->codes, ",", -1); code && *code; code++)
        count(tree, FINDINGS, *code);
    for (char **line = wmem_strsplit(pinfo->pool, known->incidents, "\n", -1); line && *line; line++)
        count(tree, INCIDENTS, *line);
    int outcome = *known->outcome ? count(tree, OUTCOMES, known->outcome) : 0;
    if (*known->cause)
        tick_stat_node(tree, known->cause, outcome, false);
    return TAP_PACKET_REDRAW;
}

static void start_times(struct register_srt *srt _U_, GArray *tables)
{
    srt_stat_table *table = init_srt_table("LOTI", NULL, tables, SRT_ROWS, "Response", NULL, NULL);
    init_srt_table_row(table, TO_ORIGINATOR, "To the originator");
    init_srt_table_row(table, TO_RELAY, "To a relay");
}

static tap_packet_status add_time(void *tap, packet_info *pinfo, epan_dissect_t *edt _U_,
                                  const void *data, tap_flags_t flags _U_)
{
    const Facts *known = data;
    if (known->response_time < 0)
        return TAP_PACKET_DONT_REDRAW;
    nstime_t asked, waited = time_of(known->response_time);
    nstime_delta(&asked, &pinfo->abs_ts, &waited);
    srt_stat_table *table = g_array_index(((srt_data_t *)tap)->srt_array, srt_stat_table *, 0);
    add_srt_table_data(table, known->is_last_hop ? TO_ORIGINATOR : TO_RELAY, &asked, pinfo);
    return TAP_PACKET_REDRAW;
}

static tap_packet_status export_files(void *tap, packet_info *pinfo, epan_dissect_t *edt _U_,
                                      const void *data, tap_flags_t flags _U_)
{
    const export_object_list_t *list = tap;
    const Facts *known = data;
    for (size_t i = 0; i < known->file_count; i++) {
        const ExportedFile *file = &known->files[i];
        export_object_entry_t *entry = g_new(export_object_entry_t, 1);
        *entry = (export_object_entry_t){
            .pkt_num = pinfo->num,
            .hostname = g_strdup(known->sender),
            .content_type = g_strdup(file->kind),
            .filename = g_strdup(file->name),
            .payload_len = file->length,
            .payload_data = g_memdup2(file->bytes, file->length),
        };
        list->add_entry(list->gui_data, entry);
    }
    return TAP_PACKET_REDRAW;
}

void register_taps(int protocol_id)
{
    datagram_tap = register_tap("loti");
    file_tap = register_export_object(protocol_id, export_files, NULL);
    register_srt_table(protocol_id, "loti", 1, add_time, start_times, NULL);
}

void register_statistics(void)
{
    stats_tree_register_plugin("loti", "loti", "LOTI", 0, count_datagram, start_tree, NULL);
}
