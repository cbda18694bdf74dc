/* Registers any protocol's table, and shows any protocol's flat list as a tree. */
#include "shim.h"

/* Deeper than any tree that the tables describe. */
#define MOST_DEPTH 16

static enum ftenum unsigned_type(uint8_t bits)
{
    return bits == 8 ? FT_UINT8 : bits == 16 ? FT_UINT16 : bits == 32 ? FT_UINT32 : FT_UINT64;
}

static const value_string *value_names(const NamedValue *names)
{
    size_t count = 0;
    while (names[count].name)
        count++;
    value_string *copy = wmem_alloc0_array(wmem_epan_scope(), value_string, count + 1);
    for (size_t i = 0; i < count; i++)
        copy[i] = (value_string){ names[i].value, names[i].name };
    return copy;
}

/* A column then shows a date, while filters and -T fields keep the nanoseconds. */
static void format_time(char *label, uint64_t nanoseconds)
{
    loti_format_time((uint8_t (*)[64])label, (int64_t)nanoseconds);
}

static hf_register_info field_info_of(const FieldRow *row, int *id)
{
    hf_register_info field = {
        id, { row->label, row->name, FT_NONE, BASE_NONE, NULL, row->mask, row->help, HFILL }
    };
    header_field_info *info = &field.hfinfo;
    switch (row->kind) {
    case STORAGE_GROUP:
        break;
    case STORAGE_BYTES:
        info->type = FT_BYTES;
        break;
    case STORAGE_DECIMAL:
    case STORAGE_HEX:
        info->type = unsigned_type(row->bits);
        info->display = row->kind == STORAGE_HEX ? BASE_HEX : BASE_DEC;
        info->strings = row->names ? value_names(row->names) : NULL;
        break;
    case STORAGE_FLAG:
        info->type = FT_BOOLEAN;
        info->display = row->bits;
        break;
    case STORAGE_SIGNED:
        info->type = FT_INT64;
        info->display = BASE_DEC;
        break;
    case STORAGE_TIMESTAMP:
        info->type = FT_INT64;
        info->display = BASE_CUSTOM;
        info->strings = CF_FUNC(format_time);
        break;
    case STORAGE_FLOAT:
        info->type = FT_FLOAT;
        break;
    case STORAGE_DATE:
        info->type = FT_ABSOLUTE_TIME;
        info->display = ABSOLUTE_TIME_UTC;
        break;
    case STORAGE_DURATION:
        info->type = FT_RELATIVE_TIME;
        break;
    case STORAGE_TEXT:
        info->type = FT_STRING;
        break;
    case STORAGE_FRAME:
        info->type = FT_FRAMENUM;
        break;
    case STORAGE_REQUEST_FRAME:
        info->type = FT_FRAMENUM;
        info->strings = FRAMENUM_TYPE(FT_FRAMENUM_REQUEST);
        break;
    case STORAGE_RESPONSE_FRAME:
        info->type = FT_FRAMENUM;
        info->strings = FRAMENUM_TYPE(FT_FRAMENUM_RESPONSE);
        break;
    }
    return field;
}

static void register_fields(protocol *proto)
{
    size_t count = proto->table->field_count;
    hf_register_info *fields = wmem_alloc_array(wmem_epan_scope(), hf_register_info, count);
    proto->fields = wmem_alloc_array(wmem_epan_scope(), int, count);
    for (size_t i = 0; i < count; i++) {
        proto->fields[i] = -1;
        fields[i] = field_info_of(&proto->table->fields[i], &proto->fields[i]);
    }
    proto_register_field_array(proto->id, fields, (int)count);

    proto->subtrees = wmem_alloc_array(wmem_epan_scope(), int, count + 1);
    for (size_t i = 0; i <= count; i++) {
        int *subtree = &proto->subtrees[i];
        *subtree = -1;
        proto_register_subtree_array(&subtree, 1);
    }
}

static void register_findings(protocol *proto)
{
    size_t count = proto->table->finding_count;
    ei_register_info *findings = wmem_alloc_array(wmem_epan_scope(), ei_register_info, count);
    proto->findings = wmem_alloc_array(wmem_epan_scope(), expert_field, count);
    for (size_t i = 0; i < count; i++) {
        const FindingRow *row = &proto->table->findings[i];
        int group = row->is_malformed ? PI_MALFORMED : PI_PROTOCOL;
        int severity = row->is_error ? PI_ERROR : PI_WARN;
        proto->findings[i] = (expert_field)EI_INIT;
        findings[i] = (ei_register_info){
            &proto->findings[i], { row->name, group, severity, row->meaning, EXPFILL }
        };
    }
    expert_register_field_array(expert_register_protocol(proto->id), findings, (int)count);
}

/* By their place in Rust's list. */
static GPtrArray *protocols;

const protocol *protocol_at(size_t index)
{
    return index < protocols->len ? protocols->pdata[index] : NULL;
}

void register_table(protocol *proto, const char *name)
{
    const ProtocolTable *table = proto->table = loti_table(name);
    if (!protocols)
        protocols = g_ptr_array_new();
    g_ptr_array_set_size(protocols, (int)MAX(protocols->len, table->index + 1));
    protocols->pdata[table->index] = proto;
    proto->id = proto_register_protocol(table->title, table->short_title, table->name);
    register_fields(proto);
    register_findings(proto);
}

/* A protocol in name only adds no layer to a frame, and is enabled just when its parent is. */
int register_shadow(const char *title, const char *name, int parent)
{
    return proto_register_protocol_in_name_only(title, title, name, parent, FT_PROTOCOL);
}

static proto_item *add_item(const protocol *proto, const TreeItem *item, tvbuff_t *tvb, proto_tree *tree)
{
    int start = item->start, length = item->length;
    if (item->field == HEADING) {
        proto_item *heading = NULL;
        proto_tree_add_subtree(tree, tvb, start, length, proto->subtrees[item[1].field], &heading, "");
        return heading;
    }
    const FieldRow *row = &proto->table->fields[item->field];
    int id = proto->fields[item->field];
    nstime_t time = time_of(item->number);
    switch (row->kind) {
    case STORAGE_GROUP:
    case STORAGE_BYTES:
        if (item->number)
            return proto_tree_add_bytes_with_length(tree, id, tvb, start, length, (const uint8_t *)item->text,
                                                    (int)item->number);
        return proto_tree_add_item(tree, id, tvb, start, length, ENC_NA);
    case STORAGE_FLAG:
        return proto_tree_add_boolean(tree, id, tvb, start, length, (uint32_t)item->number);
    case STORAGE_SIGNED:
    case STORAGE_TIMESTAMP:
        return proto_tree_add_int64(tree, id, tvb, start, length, item->number);
    case STORAGE_FLOAT:
        return proto_tree_add_float(tree, id, tvb, start, length, item->real);
    case STORAGE_DATE:
    case STORAGE_DURATION:
        return proto_tree_add_time(tree, id, tvb, start, length, &time);
    case STORAGE_TEXT:
        return proto_tree_add_string(tree, id, tvb, start, length, item->text);
    default:
        if (row->bits == 64)
            return proto_tree_add_uint64(tree, id, tvb, start, length, (uint64_t)item->number);
        return proto_tree_add_uint(tree, id, tvb, start, length, (uint32_t)item->number);
    }
}

/* Gives bytes that the frame does not hold a tab of their own. */
tvbuff_t *add_bytes(tvbuff_t *tvb, packet_info *pinfo, const uint8_t *bytes, size_t length,
                    const char *title)
{
    const uint8_t *copy = wmem_memdup(pinfo->pool, bytes, length);
    tvbuff_t *child = tvb_new_child_real_data(tvb, copy, (unsigned)length, (int)length);
    add_new_data_source(pinfo, child, title);
    return child;
}

/* Gives what was added for each item. */
proto_item **show_items(const protocol *proto, const Drawing *result, tvbuff_t *tvb, packet_info *pinfo,
                        proto_tree *parent)
{
    proto_item **all = wmem_alloc_array(pinfo->pool, proto_item *, result->item_count);
    proto_tree *parents[MOST_DEPTH + 1] = { parent };
    for (size_t i = 0; i < result->item_count; i++) {
        const TreeItem *item = &result->items[i];
        DISSECTOR_ASSERT(item->depth < MOST_DEPTH);
        if (result->joined_length && i == result->joined_from)
            tvb = add_bytes(tvb, pinfo, result->joined, result->joined_length, "Joined message");
        proto_item *added = all[i] = add_item(proto, item, tvb, parents[item->depth]);
        if (item->line)
            proto_item_set_text(added, "%s", item->line);
        if (item->generated)
            proto_item_set_generated(added);
        if (item->hidden)
            proto_item_set_hidden(added);
        if (i + 1 < result->item_count && item[1].depth > item->depth) {
            uint16_t field = item->field == HEADING ? item[1].field : item->field;
            parents[item->depth + 1] = proto_item_add_subtree(added, proto->subtrees[field]);
        }
    }
    return all;
}

void show_packet(const protocol *proto, const Drawing *result, tvbuff_t *tvb, packet_info *pinfo,
                 proto_tree *tree)
{
    col_set_str(pinfo->cinfo, COL_PROTOCOL, proto->table->short_title);
    col_add_str(pinfo->cinfo, COL_INFO, result->summary);

    proto_item *root = proto_tree_add_item(tree, proto->id, tvb, 0, -1, ENC_NA);
    proto_item_append_text(root, "%s", result->heading);
    proto_tree *subtree = proto_item_add_subtree(root, proto->subtrees[proto->table->field_count]);
    proto_item **items = show_items(proto, result, tvb, pinfo, subtree);

    for (size_t i = 0; i < result->finding_count; i++) {
        const TreeFinding *found = &result->findings[i];
        proto_item *item = found->item == NO_ITEM ? root : items[found->item];
        if (found->is_wrapped) {
            int id = proto->subtrees[proto->table->field_count];
            proto_tree *own = proto_item_get_subtree(item);
            proto_tree_add_subtree_format(own ? own : proto_item_add_subtree(item, id), tvb, found->start, found->length,
                                          id, &item, "Finding %zu: %s", i + 1, proto->table->findings[found->finding].meaning);
        }
        expert_add_info_format(pinfo, item, &proto->findings[found->finding], "%s", found->message);
    }
}
