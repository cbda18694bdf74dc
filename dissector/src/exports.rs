//! Every symbol that the shim calls. No panic gets past here.
//!
//! `no_mangle` is sound throughout, since each name starts with the project's name.

use std::cell::RefCell;
use std::ffi::CStr;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use loti_core::dissect::quote;
use loti_core::inspect::{Inspected, PROTOCOLS, Settings, Streaming};
use loti_core::limits;
use loti_core::proof;
use loti_core::text::Date;
use loti_core::wire::{NodeId, PublicKey, Timestamp};

use crate::bridge::{CText, Drawing, ELSEWHERE, Facts, Piece, ProtocolTable, Visit};
use crate::session::Session;
use crate::tables;

thread_local! {
    // Wireshark dissects on one thread.
    static SESSION: RefCell<Session> = RefCell::new(Session::new(&Settings::default()));
}

/// The work gets the visit with the number that its frame has in the file.
fn with_visit<T>(visit: &Visit, work: impl FnOnce(&mut Session, &Visit) -> T) -> Option<T> {
    with_session(|session| {
        let visit = session.renumber(visit);
        work(session, &visit)
    })
}

fn with_session<T>(work: impl FnOnce(&mut Session) -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(|| SESSION.with_borrow_mut(work))).ok()
}

/// # Safety
/// `text` is null, or a C string.
unsafe fn string(text: CText) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

/// Null if no protocol has this name.
#[unsafe(no_mangle)]
unsafe extern "C" fn loti_table(name: CText) -> *const ProtocolTable {
    // SAFETY: the shim passes a literal.
    let name = unsafe { string(name) };
    let index = PROTOCOLS.iter().position(|protocol| protocol.name == name);
    index.map_or(ptr::null(), |index| tables::table(index, PROTOCOLS[index]))
}

/// Forgets the last file and the names. Returns whether each of the keys is well-formed.
#[unsafe(no_mangle)]
unsafe extern "C" fn loti_reset(checks: bool, keys: CText) -> bool {
    // SAFETY: the shim passes a string of the preferences.
    let list = unsafe { string(keys) };
    let keys = list.split(',').filter(|key| !key.trim().is_empty()).map(str::parse::<PublicKey>);
    let mut settings = Settings::default();
    settings.checks = checks;
    settings.keys = keys.clone().flatten().collect();
    with_session(|session| *session = Session::new(&settings));
    keys.count() == settings.keys.len()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loti_is_node_id(id: CText) -> bool {
    // SAFETY: the shim passes a string of the preferences.
    unsafe { string(id) }.parse::<NodeId>().is_ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loti_name_node(id: CText, name: CText) {
    // SAFETY: the shim passes strings of the preferences.
    let [id, name] = unsafe { [string(id), string(name)] };
    with_session(|session| id.parse().map(|node| session.names.insert(node, &name)));
}

#[unsafe(no_mangle)]
extern "C" fn loti_recognise(protocol: usize, visit: &Visit) -> bool {
    with_visit(visit, |session, visit| session.recognise(PROTOCOLS[protocol], visit))
        .unwrap_or(false)
}

/// Whether a stream's first bytes are worth keeping until more come.
#[unsafe(no_mangle)]
extern "C" fn loti_may_follow(protocol: usize, visit: &Visit) -> bool {
    let may_follow = |it: &Streaming| (it.may_follow)(visit.payload(), visit.from_device);
    with_session(|_| PROTOCOLS[protocol].streaming.as_ref().is_some_and(may_follow))
        .unwrap_or(false)
}

/// Looks for the frame's IP header in some of its bytes, and returns whether the search is over.
#[unsafe(no_mangle)]
extern "C" fn loti_scan(visit: &Visit) -> bool {
    with_visit(visit, |session, visit| session.scan(visit)).unwrap_or(true)
}

/// Counts the packets in the visit's bytes. Over TCP, what they leave over needs more bytes.
#[unsafe(no_mangle)]
extern "C" fn loti_inspect(protocol: usize, visit: &Visit) -> usize {
    // A packet that cannot be drawn is what reports a failure.
    with_visit(visit, |session, visit| session.inspect(PROTOCOLS[protocol], visit)).unwrap_or(1)
}

/// Every dissector has seen the frame. Counts the packets that belong to it and were not shown.
#[unsafe(no_mangle)]
extern "C" fn loti_end_frame(visit: &Visit) -> usize {
    let count = with_visit(visit, Session::end_frame);
    with_session(|session| (!visit.revisited).then(|| session.numbers.end(visit.frame)));
    count.unwrap_or(0)
}

/// Wireshark has gone through all frames that it has.
#[unsafe(no_mangle)]
extern "C" fn loti_end_pass() {
    with_session(Session::end_pass);
}

/// Where one of the packets just counted stands. False if the plugin itself failed.
#[unsafe(no_mangle)]
extern "C" fn loti_piece(index: usize, piece: &mut Piece) -> bool {
    let describe = |session: &mut Session| {
        let Inspected { protocol, packet, .. } = &session.current.get(index)?.inspected;
        Some(Piece {
            protocol: PROTOCOLS.iter().position(|listed| listed == protocol)?,
            bytes: packet.payload.as_ptr(),
            length: packet.payload.len() as u32,
            offset: packet.offset.map_or(ELSEWHERE, |offset| offset as u32),
        })
    };
    with_session(describe).flatten().map(|found| *piece = found).is_some()
}

/// What to show of one of those packets. Null if the plugin itself failed.
#[unsafe(no_mangle)]
extern "C" fn loti_draw(visit: &Visit, index: usize) -> *const Drawing {
    let draw = |Session { current, flat, names, numbers, .. }: &mut Session| {
        Some(ptr::from_ref(flat.fill(current.get(index)?, names, numbers, visit)))
    };
    with_session(draw).flatten().unwrap_or(ptr::null())
}

/// What the taps need to know of that packet. Null unless it is LOTI.
#[unsafe(no_mangle)]
extern "C" fn loti_facts(visit: &Visit, index: usize, with_files: bool) -> *const Facts {
    let facts = |session: &mut Session| session.facts(visit, index, with_files).map(ptr::from_ref);
    with_session(facts).flatten().unwrap_or(ptr::null())
}

/// The one line for the copy of a datagram in an ICMP error.
#[unsafe(no_mangle)]
extern "C" fn loti_draw_quote(visit: &Visit) -> *const Drawing {
    let draw = |Session { flat, names, .. }: &mut Session| {
        ptr::from_ref(flat.just(&quote(visit.payload(), names), visit.payload()))
    };
    with_session(draw).unwrap_or(ptr::null())
}

/// Writes a timestamp as a date, with a NUL after it.
#[unsafe(no_mangle)]
extern "C" fn loti_format_time(text: &mut [u8; 64], nanoseconds: i64) {
    text.fill(0);
    // Every date fits.
    _ = write!(&mut text[..63], "{}", Date::exact(Timestamp(nanoseconds)));
}

/// The size past which a file that starts with these bytes is refused, or 0 if it is not a proof file.
#[unsafe(no_mangle)]
extern "C" fn loti_proof_limit(start: &[u8; 8]) -> usize {
    if start == proof::MAGIC { limits::PROOF_BYTES.most } else { 0 }
}
