-- LOTI for any Wireshark from 4.0 on. Put this file into the folder that Help > About Wireshark >
-- Folders calls "Personal Lua Plugins", and restart Wireshark.
--
-- It shows what the bytes say, and checks no hash, link or signature. For verdicts, open the result
-- of `loti-tool cut CAPTURE -o FILE.pcapng`, which has them as packet comments.
--
-- SPDX-License-Identifier: GPL-2.0-or-later

-- The binary plugin has taken the name if it is there, and it does all of this and more.
local is_free, loti = pcall(Proto, "loti", "LOTI Hash-Linked Clocks")
if not is_free then
    return
end
set_plugin_info({ version = "0.1.0", description = "LOTI's fields, without any check" })

-- Each field's name, label, type and meaning, from the table in loti-core.
local FIELDS = {
    -- generated: fields
    { "loti.event", "Event", "NONE",
        "The event that a response proves", "NONE" },
    { "loti.event.creator", "Event creator", "BYTES",
        "The node that published the event, in requests and responses", "NONE" },
    { "loti.event.hash", "Event hash", "BYTES",
        "The event's hash, in requests and responses", "NONE" },
    { "loti.event.data", "Content", "BYTES",
        "What was published", "NONE" },
    { "loti.event.salt", "Salt", "UINT64",
        "The event's random number", "HEX" },
    { "loti.lower", "Lower bound", "NONE",
        "The clock events before the event, oldest first", "NONE" },
    { "loti.upper", "Upper bound", "NONE",
        "The clock events after the event, oldest first", "NONE" },
    { "loti.clock", "Clock event", "NONE",
        "A signed timestamp of a node's clock", "NONE" },
    { "loti.clock.creator", "Creator", "BYTES",
        "The node whose clock ticked", "NONE" },
    { "loti.clock.hash", "Hash", "BYTES",
        "The clock event's hash", "NONE" },
    { "loti.clock.chain", "Chain", "UINT64",
        "The clock event's chain", "DEC" },
    { "loti.clock.timestamp", "Timestamp", "INT64",
        "Nanoseconds since 1970 on the creator's clock", "DEC" },
    { "loti.clock.salt", "Salt", "UINT64",
        "The clock event's random number", "HEX" },
    { "loti.refs", "References", "NONE",
        "The earlier records whose hashes this record holds", "NONE" },
    { "loti.ref", "Reference", "NONE",
        "One link to an earlier record", "NONE" },
    { "loti.ref.creator", "Creator", "BYTES",
        "The creator of the referenced record", "NONE" },
    { "loti.ref.hash", "Hash", "BYTES",
        "The hash of the referenced record", "NONE" },
    { "loti.signature", "Signature", "BYTES",
        "Ed25519 signature of the record's hash", "NONE" },
    { "loti.pubkey", "Public key", "BYTES",
        "The signer's key, whose fingerprint is its node id", "NONE" },
    { "loti.count", "Count", "UINT32",
        "The number of elements in a list", "DEC" },
    { "loti.hash_length", "Hash length", "UINT32",
        "Should be 32", "DEC" },
    { "loti.event.data_length", "Content length", "UINT32",
        "The size of the content", "DEC" },
    { "loti.signature_length", "Signature length", "UINT32",
        "96 with a key, 64 without, 0 if unsigned", "DEC" },
    { "loti.type", "Type", "UINT8",
        "0 notification, 1 request, 2 response", "DEC" },
    { "loti.sender", "Sender", "BYTES",
        "The node that sent this hop", "NONE" },
    { "loti.chain", "Chain", "UINT64",
        "The clock chain that ticked; 0 is the finest", "DEC" },
    { "loti.last_hash", "Last hash", "BYTES",
        "The sender's new clock event", "NONE" },
    { "loti.neighbor_hash", "Neighbor hash", "BYTES",
        "The receiver's clock event that the new clock event references; absent until the receiver has been heard", "NONE" },
    { "loti.originator", "Originator", "BYTES",
        "The node that asked for the proof", "NONE" },
    { "loti.range.lo", "Not before", "INT64",
        "Start of the time in which the event is sought", "DEC" },
    { "loti.range.hi", "Not after", "INT64",
        "End of the time in which the event is sought", "DEC" },
    { "loti.hop_limit", "Hop limit", "UINT64",
        "The longest path that a request may take; 0 is no limit", "DEC" },
    { "loti.path", "Path", "NONE",
        "The nodes that a request has passed, or a response has yet to pass", "NONE" },
    { "loti.path.node", "Node", "BYTES",
        "One node of the path", "NONE" },
    { "loti.neighbor_hash_length", "Neighbor hash length", "UINT32",
        "32, or 0 until the sender has heard from the receiver", "DEC" },
    { "loti.trailing", "Trailing bytes", "BYTES",
        "Bytes after the end, which nodes ignore", "NONE" },
    { "loti.unparsed", "Unparsed bytes", "BYTES",
        "What is left from the field that could not be read", "NONE" },
    { "loti.node", "Any node", "BYTES",
        "Matches a node id anywhere in the datagram", "NONE" },
    { "loti.hash", "Any hash", "BYTES",
        "Matches a hash anywhere in the datagram", "NONE" },
    { "loti.clock.time", "Time", "ABSOLUTE_TIME",
        "A clock event's timestamp, to compare with a date", "UTC" },
    { "loti.quoted", "Quoted LOTI datagram", "STRING",
        "The copy inside an ICMP error, which is not a new datagram", "NONE" },
    { "loti.lower.time", "Time in the lower bound", "ABSOLUTE_TIME",
        "The date of a clock event before the event", "UTC" },
    { "loti.upper.time", "Time in the upper bound", "ABSOLUTE_TIME",
        "The date of a clock event after the event", "UTC" },
    -- end
}

local TYPES = { [0] = "Notification", "Request", "Response" }
local ID, HASH, SIGNATURE, KEY = 16, 32, 64, 32
local LEAST_REFERENCE, LEAST_CLOCK_EVENT, LEAST_MERGED = 20, 52, 130
local PREVIEW = 32

local fields, labels, registered = {}, {}, {}
for _, row in ipairs(FIELDS) do
    local name, label, kind, meaning = row[1], row[2], row[3], row[4]
    local names = name == "loti.type" and TYPES or nil
    fields[name], labels[name] = ProtoField.new(label, name, ftypes[kind], names, base[row[5]], nil, meaning), label
    table.insert(registered, fields[name])
end
loti.fields = registered

---@param name string
---@param meaning string
---@param is_malformed boolean
local function new_expert(name, meaning, is_malformed)
    local group = is_malformed and expert.group.MALFORMED or expert.group.PROTOCOL
    local severity = is_malformed and expert.severity.ERROR or expert.severity.WARN
    return ProtoExpert.new("loti.expert." .. name:gsub("-", "_"), meaning, group, severity)
end

local experts = {
    ["truncated"] = new_expert("truncated", "A field or a count runs past the end", true),
    ["unknown-type"] = new_expert("unknown-type", "The type is unknown", true),
    ["trailing-bytes"] = new_expert("trailing-bytes", "Bytes follow the end", false),
    ["incomplete"] = new_expert("incomplete", "The capture lacks some of the datagram's bytes", false),
}
loti.experts = { experts["truncated"], experts["unknown-type"], experts["trailing-bytes"], experts["incomplete"] }

-- Values as text -----------------------------------------------------------------------------------

---@param bytes string
local function hex(bytes)
    return (bytes:gsub(".", function(byte) return ("%02x"):format(byte:byte()) end))
end

---@param number number
---@param noun string
local function count_of(number, noun)
    return ("%.0f %s%s"):format(number, noun, number == 1 and "" or "s")
end

---@param hash string
local function brief(hash)
    return hash == "" and "(empty)" or hex(hash:sub(1, 4))
end

---@param id string
local function node_name(id)
    if id:sub(1, 8) == ("\0"):rep(8) then
        return "#" .. tostring(UInt64.decode(id:sub(9), false))
    end
    return brief(id)
end

local SECOND, EARLIEST, LATEST = Int64(1000000000), Int64.min(), Int64.max()
-- No node ran before 1973, so smaller timestamps are a simulation's ticks.
local FIRST_DATE = SECOND * 100000000

---@param time Int64
---@param decimals integer
local function date(time, decimals)
    if time == EARLIEST or time == LATEST then
        return "any time"
    elseif time < FIRST_DATE then
        return "tick " .. tostring(time)
    end
    local fraction = ("%09.0f"):format((time % SECOND):tonumber()):sub(1, decimals)
    return ("%s.%s UTC"):format(os.date("!%Y-%m-%d %H:%M:%S", math.floor((time / SECOND):tonumber())), fraction)
end

-- Below each number of seconds: the format, and what to divide the seconds by.
local UNITS = {
    { 1e-6, "%.0f ns", 1e-9 }, { 1e-3, "%.0f µs", 1e-6 }, { 1, "%.1f ms", 1e-3 }, { 120, "%.3f s", 1 },
    { 7200, "%.1f min", 60 }, { 172800, "%.1f h", 3600 }, { math.huge, "%.1f days", 86400 },
}

---@param lower Int64
---@param upper Int64
local function span(lower, upper)
    local width = upper - lower
    local seconds = (width < Int64(0) and LATEST or width):tonumber() / 1e9
    for _, unit in ipairs(UNITS) do
        if seconds < unit[1] then
            return seconds == 0 and "0 s" or unit[2]:format(seconds / unit[3])
        end
    end
end

local ESCAPES = { [0] = "\\0", [9] = "\\t", [10] = "\\n", [13] = "\\r", [34] = '\\"', [92] = "\\\\" }
-- Control characters, direction marks, and others that cannot be seen.
local INVISIBLE = {
    { 0, 0x1f }, { 0x7f, 0xa0 }, { 0xad, 0xad }, { 0x61c, 0x61c }, { 0x2000, 0x200f }, { 0x2028, 0x202f },
    { 0x205f, 0x206f }, { 0x3000, 0x3000 }, { 0xe000, 0xf8ff }, { 0xfeff, 0xfeff }, { 0xfff0, 0xfffb },
    { 0xe0000, 0x10ffff },
}
-- By a character's size in UTF-8: what its first byte starts from, and its least code.
local FIRST_BYTES, LEAST_CODES = { 0, 0xc0, 0xe0, 0xf0 }, { 0, 0x80, 0x800, 0x10000 }

---@param character string  A byte, and the continuation bytes after it
---@return string|nil  The character as inert text; nil if it is not UTF-8
local function escaped(character)
    local size, first = #character, character:byte()
    if size > 4 or first < FIRST_BYTES[size] or first >= ({ 0x80, 0xe0, 0xf0, 0xf8 })[size] then
        return nil
    end
    local code = first - FIRST_BYTES[size]
    for at = 2, size do
        code = code * 64 + character:byte(at) - 0x80
    end
    if code < LEAST_CODES[size] or code > 0x10ffff or (code >= 0xd800 and code <= 0xdfff) then
        return nil
    end
    for _, range in ipairs(INVISIBLE) do
        if code >= range[1] and code <= range[2] then
            return ESCAPES[code] or ("\\u{%x}"):format(code)
        end
    end
    return ESCAPES[code] or character
end

---Published content: quoted where it is text, else in hex.
---@param bytes string
---@param most integer  How many characters to show
local function preview(bytes, most)
    local shown, count, size = {}, 0, count_of(#bytes, "byte")
    for character in bytes:gmatch(".[\128-\191]*") do
        local text = escaped(character)
        if not text then
            return ("0x%s%s (%s)"):format(hex(bytes:sub(1, most / 2)), #bytes > most / 2 and "…" or "", size)
        end
        count = count + 1
        shown[count] = count <= most and text or nil
    end
    return '"' .. table.concat(shown) .. (count > most and '"… (' .. size .. ")" or '"')
end

-- The parser ---------------------------------------------------------------------------------------

---Reads the bytes of one datagram. Each field goes into `items`, so those before a fault are kept.
---A fault is raised as a table, which `parse` catches.
---@class Reader
local Reader = {}
Reader.__index = Reader

---A huge number is not quoted, since its bytes may be published content.
---@param number number
local function size_text(number)
    return number < 2 ^ 24 and ("%.0f"):format(number) or "over 16 million"
end

---@param name string
---@param offset integer
---@param problem string
---@param needed number|nil  How many bytes would have done
function Reader:fail(name, offset, problem, needed)
    local parts = {}
    for _, part in ipairs({ self.record or "", self.element or "", name }) do
        table.insert(parts, part ~= "" and part or nil)
    end
    local message = ("%s at offset %d: %s"):format(table.concat(parts, "."), offset, problem)
    error({ offset = offset, message = message, missing = needed and needed - (#self.bytes - self.at) }, 0)
end

---@param field string
---@param name string  What a message calls it
---@param size number
---@return string, table
function Reader:take(field, name, size)
    local left = #self.bytes - self.at
    if size > left then
        local expected = size == 1 and "1 byte" or size_text(size) .. " bytes"
        self:fail(name, self.at, ("expected %s, found %d"):format(expected, left), size)
    end
    local item = { field = field, start = self.at, size = size }
    table.insert(self.items, size > 0 and item or nil)
    self.at = self.at + size
    return self.bytes:sub(item.start + 1, self.at), item
end

---@param field string
---@param name string
---@return number, table
function Reader:prefix(field, name)
    local bytes, item = self:take(field, name, 4)
    local a, b, c, d = bytes:byte(1, 4)
    return ((a * 256 + b) * 256 + c) * 256 + d, item
end

---@param field string
---@param name string
function Reader:node(field, name)
    local id, item = self:take(field, name, ID)
    item.aliases = { "loti.node" }
    return id
end

---@param field string
---@param name string
---@param length_field string|nil  For a hash that may be empty
function Reader:hash(field, name, length_field)
    local length = self:prefix(length_field or "loti.hash_length", name)
    self.has_hash = self.has_hash or not length_field
    self.has_whole_hash = self.has_whole_hash or (length == HASH and not length_field)
    self.has_odd_hash = self.has_odd_hash or not (length == HASH or (length == 0 and length_field))
    local hash, item = self:take(field, name, length)
    item.aliases, item.shown = { "loti.hash" }, hex(hash:sub(1, 100))
    return hash
end

---@param field string
---@param name string
---@param aliases string[]|nil
function Reader:timestamp(field, name, aliases)
    local bytes, item = self:take(field, name, 8)
    local time = Int64.decode(bytes, false)
    item.shown, item.aliases, item.time = date(time, 9), aliases, aliases and time
    return time
end

---@param field string
---@param name string
function Reader:number(field, name)
    return tostring(UInt64.decode((self:take(field, name, 8)), false))
end

---@param field string
---@param read fun(): string  Reads the members, and gives the group's line
function Reader:group(field, read)
    local outer = self.items
    local item = { field = field, start = self.at, shown = "cut short", items = {} }
    table.insert(outer, item)
    self.items = item.items
    item.shown = read()
    self.items, item.size = outer, self.at - item.start
end

---@param field string
---@param name string
---@param least_size integer
---@param read_element fun(index: integer)
---@param describe fun(count: integer): string
function Reader:array(field, name, least_size, read_element, describe)
    local record, start = self.record, self.at
    self:group(field, function()
        local count, left = self:prefix("loti.count", name), #self.bytes - start - 4
        if count > left then
            local problem = count >= 2 ^ 24
                and ("a count of over 16 million cannot fit in the %d bytes that are left"):format(left)
                or ("a count of %d needs at least %d bytes, found %d"):format(count, count * least_size, left)
            self:fail(name, start, problem, count * least_size)
        end
        for index = 0, count - 1 do
            read_element(index)
        end
        self.record, self.element = record, nil
        return count == 0 and "empty" or describe(count)
    end)
end

---What both kinds of record end with.
function Reader:references_and_signature()
    self:array("loti.refs", "references", LEAST_REFERENCE, function(index)
        self.element = ("references[%d]"):format(index)
        self:group("loti.ref", function()
            local creator = self:node("loti.ref.creator", "creator")
            return brief(self:hash("loti.ref.hash", "hash")) .. " by " .. node_name(creator)
        end)
    end, tostring)
    local length = self:prefix("loti.signature_length", "signature")
    local _, item = self:take("loti.signature", "signature", length)
    if length == SIGNATURE + KEY then
        item.size = SIGNATURE
        table.insert(self.items, { field = "loti.pubkey", start = item.start + SIGNATURE, size = KEY })
    end
end

---@param side string  "lower" or "upper"
---@param field string
---@param date_field string
---@return Int64[]
function Reader:bound(side, field, date_field)
    local times = {}
    self:array(field, side, LEAST_CLOCK_EVENT, function(index)
        self.record = ("%s[%d]"):format(side, index)
        self:group("loti.clock", function()
            local creator = self:node("loti.clock.creator", "creator")
            local hash, chain = self:hash("loti.clock.hash", "hash"), self:number("loti.clock.chain", "chain")
            local time = self:timestamp("loti.clock.timestamp", "timestamp", { "loti.clock.time", date_field })
            self:take("loti.clock.salt", "salt", 8)
            self:references_and_signature()
            table.insert(times, time)
            local line = "%s %s by %s, chain %s, %s"
            return line:format(self.record, brief(hash), node_name(creator), chain, date(time, 3))
        end)
    end, function(count) return count_of(count, "clock event") end)
    return times
end

---@return integer  The number of nodes
function Reader:path()
    local nodes = {}
    self:array("loti.path", "path", ID, function(index)
        self.element = ("path[%d]"):format(index)
        nodes[index + 1] = node_name(self:node("loti.path.node", ""))
    end, function() return table.concat(nodes, " → ") end)
    return #nodes
end

-- Each of the next three gives what follows the sender in the Info column.

function Reader:notification()
    local chain, last = self:number("loti.chain", "chain"), self:hash("loti.last_hash", "last_hash")
    local heard = self:hash("loti.neighbor_hash", "neighbor_hash", "loti.neighbor_hash_length")
    local link = heard == "" and "nothing heard yet" or "links " .. brief(heard)
    return (": chain %s ticks %s, %s"):format(chain, brief(last), link)
end

function Reader:request()
    local asker = node_name(self:node("loti.originator", "originator"))
    local creator = node_name(self:node("loti.event.creator", "event.creator"))
    self.event = brief(self:hash("loti.event.hash", "event.hash"))
    local lo, hi = self:timestamp("loti.range.lo", "range.lo"), self:timestamp("loti.range.hi", "range.hi")
    local limit, hops = self:number("loti.hop_limit", "hop_limit"), self:path()
    local from, to = lo ~= EARLIEST and "from " .. date(lo, 3), hi ~= LATEST and date(hi, 3)
    local range = from and to and from .. " to " .. to or to and "until " .. to or from or "any time"
    local of_limit = limit == "0" and "" or " of " .. limit
    return (": %s seeks event %s by %s, %s, hop %d%s"):format(asker, self.event, creator, range, hops, of_limit)
end

function Reader:response()
    local asker = node_name(self:node("loti.originator", "originator"))
    local content
    self.record = "event"
    self:group("loti.event", function()
        local creator = self:node("loti.event.creator", "creator")
        self.event = brief(self:hash("loti.event.hash", "hash"))
        local bytes, item = self:take("loti.event.data", "data", (self:prefix("loti.event.data_length", "data")))
        content, item.shown = preview(bytes, PREVIEW), preview(bytes, 120)
        self:take("loti.event.salt", "salt", 8)
        self:references_and_signature()
        return ("%s by %s, %s"):format(self.event, node_name(creator), content)
    end)
    self.record = nil
    local lower = self:bound("lower", "loti.lower", "loti.lower.time")[1]
    local upper = table.remove(self:bound("upper", "loti.upper", "loti.upper.time"))
    self:path()
    local line = (" for %s: event %s %s"):format(asker, self.event, content)
    if lower and upper and lower <= upper then
        return ("%s claimed in the %s after %s on %s's clock"):format(line, span(lower, upper), date(lower, 3), self.sender)
    end
    return line
end

---@param bytes string
---@return Reader  With `story` if the bytes parse, and else with `fault`
local function parse(bytes)
    local all = {}
    local reader = setmetatable({ bytes = bytes, at = 0, items = all }, Reader)
    local has_parsed, result = pcall(function()
        local number = reader:take("loti.type", "type", 1):byte()
        reader.kind = TYPES[number] or reader:fail("type", 0, "expected 0, 1 or 2, found " .. number)
        reader.sender = node_name(reader:node("loti.sender", "sender"))
        return reader[reader.kind:lower()](reader)
    end)
    if not has_parsed and type(result) ~= "table" then
        error(result, 0)
    end
    reader.items, reader[has_parsed and "story" or "fault"] = all, result
    return reader
end

-- Telling LOTI from other traffic ------------------------------------------------------------------

---Whether the hashes that were read have their 32 bytes. In a response, one will do.
---@param parsed Reader
local function has_sound_hashes(parsed)
    local is_response = parsed.story and parsed.kind == "Response"
    return parsed.has_hash and (not parsed.has_odd_hash or (is_response and parsed.has_whole_hash))
end

---The size of each datagram, if the network card has merged several into one payload.
---@param first Reader
---@return integer|nil
local function merged_size(first)
    local bytes, size = first.bytes, first.at
    if first.story and #bytes >= LEAST_MERGED and size < #bytes then
        local sender, second = bytes:sub(2, 1 + ID), parse(bytes:sub(size + 1, 2 * size))
        local is_exact = second.story and second.at == #second.bytes and has_sound_hashes(second)
        return (is_exact or (second.bytes:sub(2, 1 + ID) == sender and sender:find("[^%z]"))) and size or nil
    end
end

---Whether a payload parses exactly or, if the capture has cut it short, as far as it goes.
---@param parsed Reader
---@param length integer  The size on the wire
local function has_shape(parsed, length)
    if not has_sound_hashes(parsed) then
        return false
    elseif parsed.story then
        return parsed.at == length or merged_size(parsed) ~= nil
    end
    local is_possible = parsed.kind == "Response"
        or (parsed.kind == "Notification" and (length == 65 or length == 97))
        or (parsed.kind == "Request" and length >= 113 and (length - 113) % ID == 0)
    return is_possible and parsed.fault.missing <= length - #parsed.bytes
end

-- For each address that has sent LOTI, the first frame that showed so.
local speakers = {}
-- Whether the frame under way has been shown as LOTI.
local is_shown = false

function loti.init()
    speakers = {}
end

---@param tvb Tvb
local function bytes_of(tvb)
    return tvb:len() > 0 and tvb:raw() or ""
end

---Once an address has sent LOTI, all to or from it is LOTI, so that damaged datagrams are shown too.
---@param tvb Tvb
---@param pinfo Pinfo
local function is_loti(tvb, pinfo)
    local source = tostring(pinfo.net_src) .. " " .. pinfo.src_port
    local destination = tostring(pinfo.net_dst) .. " " .. pinfo.dst_port
    if (speakers[source] or math.huge) <= pinfo.number then
        return true
    elseif not pinfo.in_error_pkt and tvb:len() > ID and TYPES[tvb(0, 1):uint()]
        and has_shape(parse(bytes_of(tvb)), tvb:reported_len()) then
        speakers[source] = pinfo.number
        return true
    end
    return (speakers[destination] or math.huge) <= pinfo.number
end

-- Showing ------------------------------------------------------------------------------------------

---@param tree TreeItem
---@param items table[]
---@param range fun(start: integer, size: integer): TvbRange
---@param parsed_to integer  Where the groups end that were cut short
local function add_items(tree, items, range, parsed_to)
    for _, item in ipairs(items) do
        local bytes = range(item.start, item.size or parsed_to - item.start)
        local added = tree:add(fields[item.field], bytes)
        if item.shown then
            added:set_text(labels[item.field] .. ": " .. item.shown)
        end
        for _, alias in ipairs(item.aliases or {}) do
            if item.time then
                local time = NSTime((item.time / SECOND):tonumber(), (item.time % SECOND):tonumber())
                added:add(fields[alias], bytes, time):set_hidden()
            else
                added:add(fields[alias], bytes):set_hidden()
            end
        end
        add_items(added, item.items or {}, range, parsed_to)
    end
end

---@param parsed Reader
local function headline(parsed)
    local event = parsed.event and " about event " .. parsed.event or ""
    return (parsed.kind or "Datagram") .. (parsed.sender and " from " .. parsed.sender or "") .. event
end

---Adds one datagram to the tree, and gives its line for the Info column.
---@param parsed Reader
---@param is_cut boolean
---@param range fun(start: integer, size: integer): TvbRange
---@param tree TreeItem
local function show(parsed, is_cut, range, tree)
    local size = #parsed.bytes
    local line = parsed.story and parsed.kind .. " from " .. parsed.sender .. parsed.story or headline(parsed)
    local root = tree:add(loti, range(0, size)):append_text(", " .. line:match("[^:]*") .. ", not checked")
    add_items(root, parsed.items, range, parsed.at)
    local rest = parsed.at < size
        and root:add(fields[parsed.story and "loti.trailing" or "loti.unparsed"], range(parsed.at, size - parsed.at))
    root:add("This dissector checks no hash, link or signature. `loti-tool verify` does"):set_generated()
    if is_cut then
        root:add_proto_expert_info(experts["incomplete"])
        return "[incomplete] " .. line .. (parsed.fault and ": only " .. count_of(size, "byte") .. " captured" or "")
    elseif parsed.fault then
        local code = parsed.fault.missing and "truncated" or "unknown-type"
        local place = rest or root
        place:add_proto_expert_info(experts[code], parsed.fault.message)
        return ("[malformed: %s] %s: %s"):format(code, line, parsed.fault.message)
    elseif rest then
        rest:add_proto_expert_info(experts["trailing-bytes"])
        return (parsed.kind == "Response" and "[unverified: trailing-bytes] " or "[trailing-bytes] ") .. line
    end
    return (parsed.kind == "Response" and "[unverified] " or "") .. line
end

---@param tvb Tvb
---@param pinfo Pinfo
---@param tree TreeItem
function loti.dissector(tvb, pinfo, tree)
    is_shown = true
    local bytes, is_cut, lines = bytes_of(tvb), tvb:len() < tvb:reported_len() or pinfo.fragmented, {}
    local whole = parse(bytes)
    if pinfo.in_error_pkt then
        -- The copy in an ICMP error is no new datagram, so the filter "loti" passes it by.
        tree:add(fields["loti.quoted"], tvb(), headline(whole))
        return #bytes
    end
    local size = not is_cut and merged_size(whole) or math.max(#bytes, 1)
    for first = 0, math.max(#bytes, 1) - 1, size do
        local parsed = size >= #bytes and whole or parse(bytes:sub(first + 1, first + size))
        local function range(start, length)
            return tvb(first + start, length)
        end
        table.insert(lines, show(parsed, is_cut, range, tree))
    end
    pinfo.cols.protocol = "LOTI"
    pinfo.cols.info = table.concat(lines, " | ")
    return #bytes
end

-- Finding it on any port ---------------------------------------------------------------------------

local udp_ports = DissectorTable.get("udp.port")
udp_ports:add_for_decode_as(loti)

---@param tvb Tvb
---@param pinfo Pinfo
---@param tree TreeItem
local function show_if_loti(tvb, pinfo, tree)
    local is_ours = is_loti(tvb, pinfo)
    if is_ours then
        loti.dissector(tvb, pinfo, tree)
    end
    return is_ours
end
loti:register_heuristic("udp", show_if_loti)

-- UDP asks a port's owner before any heuristic. LOTI's usual ports are AFS's, so this stands before AFS.
local before_afs, afs = Proto("loti_before_afs", "LOTI on the ports of AFS"), udp_ports:get_dissector(7000)
function before_afs.dissector(tvb, pinfo, tree)
    return show_if_loti(tvb, pinfo, tree) and tvb:len() or afs:call(tvb, pinfo, tree)
end
for port = 7000, 7021 do
    if afs and tostring(udp_ports:get_dissector(port)) == tostring(afs) then
        udp_ports:add(port, before_afs)
    end
end

-- On any other owner's port, LOTI is added after that owner has had its say.
local after_others, udp_payload = Proto("loti_after_others", "LOTI on other protocols' ports"), Field.new("udp.payload")
local icmp, icmpv6 = Field.new("icmp.type"), Field.new("icmpv6.type")
function after_others.dissector(_, pinfo, tree)
    local payload = not is_shown and not icmp() and not icmpv6() and table.remove({ udp_payload() })
    if payload and payload.len > 0 then
        show_if_loti(payload.range:tvb(), pinfo, tree)
    end
    is_shown = false
end
register_postdissector(after_others)
