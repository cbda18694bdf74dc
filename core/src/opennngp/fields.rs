//! OpenNNGP's field table.

use crate::base::fields::FieldKind::*;

loti_proof::fields! {
    &[];
    VERSION "opennngp.version" "Version" Unsigned { bits: 8 }, "Only 1 is known";
    LENGTH "opennngp.length" "Length" Unsigned { bits: 8 }, "Of the whole message, with these two bytes";
    RECORD "opennngp.record" "Record" Group, "One reading";
    COMMAND "opennngp.command" "Command" Named { bits: 8, names: &[(1, "data_float")] }, "Only 1 is known";
    OPTION "opennngp.option" "Option" Unsigned { bits: 8 }, "No values are defined";
    ID "opennngp.id" "Id" Unsigned { bits: 16 }, "What was measured";
    VALUE "opennngp.value" "Value" Float, "The reading";
    DATA "opennngp.data" "Data" Bytes, "The value of a record with an unknown command";
    UNREAD "opennngp.unread" "Unread" Bytes, "Bytes that belong to no whole record";
    VERDICT "opennngp.verdict" "Verdict" Text, "valid, malformed or incomplete";
}
