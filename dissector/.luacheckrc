-- Wireshark 4.0 has Lua 5.2, and later ones have 5.3 or 5.4.
std = "min"
max_line_length = 125
read_globals = {
    "DissectorTable", "Field", "Int64", "NSTime", "Proto", "ProtoExpert", "ProtoField", "UInt64",
    "base", "expert", "ftypes", "register_postdissector", "set_plugin_info",
}
