//! Every symbol that Wireshark or the shim calls. No panic gets past here.
//!
//! `no_mangle` is sound throughout: Wireshark looks the `plugin_` names up in this library alone,
//! and the others carry the project's name.

use std::cell::RefCell;
use std::ffi::{CStr, c_int};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr;

use loti_core::fields::PROTOCOLS;
use loti_core::openmv;
use loti_core::opennngp::{self, OpenNngp};
use loti_core::wire::NodeId;

use crate::bridge::{Carriage, Carrier, Dissection, Facts, Packet, Piece, ProtocolTable, Text};
use crate::session::Session;
use crate::tables;

const VERSION: &str = concat!(env!("CARGO_PKG_VERSION"), "\0");

const fn number(digits: &str) -> c_int {
    match c_int::from_str_radix(digits, 10) {
        Ok(number) => number,
        Err(_) => panic!("Wireshark's version is not a number"),
    }
}

// rustc hides the symbols of C code, so those that Wireshark looks for are defined here.
#[unsafe(no_mangle)]
static plugin_version: [u8; VERSION.len()] = *VERSION.as_bytes().first_chunk().unwrap();
#[unsafe(no_mangle)]
static plugin_want_major: c_int = number(env!("WIRESHARK_MAJOR"));
#[unsafe(no_mangle)]
static plugin_want_minor: c_int = number(env!("WIRESHARK_MINOR"));

// SAFETY: it takes nothing and only registers callbacks, as `shim/plugin.c` shows.
unsafe extern "C" {
    safe fn shim_register();
}

#[unsafe(no_mangle)]
extern "C" fn plugin_register() {
    shim_register();
}

#[unsafe(no_mangle)]
extern "C" fn plugin_describe() -> u32 {
    const DISSECTOR: u32 = 1;
    DISSECTOR
}

thread_local! {
    // Wireshark dissects on one thread.
    static SESSION: RefCell<Session> = RefCell::new(Session::new(true));
}

fn with_session<T>(work: impl FnOnce(&mut Session) -> T) -> Option<T> {
    catch_unwind(AssertUnwindSafe(|| SESSION.with_borrow_mut(work))).ok()
}

/// # Safety
/// `text` is null, or a C string.
unsafe fn string(text: Text) -> String {
    if text.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe { CStr::from_ptr(text) }.to_string_lossy().into()
}

#[unsafe(no_mangle)]
extern "C" fn loti_table(index: c_int) -> Option<&'static ProtocolTable> {
    PROTOCOLS.get(index as usize).map(|protocol| tables::table(protocol))
}

#[unsafe(no_mangle)]
extern "C" fn loti_reset(checks: bool) {
    with_session(|session| *session = Session::new(checks));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loti_is_node_id(id: Text) -> bool {
    // SAFETY: the shim passes a string of the preferences.
    unsafe { string(id) }.parse::<NodeId>().is_ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loti_name_node(id: Text, name: Text) {
    // SAFETY: the shim passes strings of the preferences.
    let (id, name) = unsafe { (string(id), string(name)) };
    with_session(|session| id.parse().map(|node| session.names.insert(node, &name)));
}

#[unsafe(no_mangle)]
unsafe extern "C" fn loti_add_keys(list: Text) -> bool {
    // SAFETY: the shim passes a string of the preferences.
    let list = unsafe { string(list) };
    let mut keys = list.split(',').filter(|key| !key.trim().is_empty());
    with_session(|session| {
        keys.all(|key| key.parse().map(|key| session.file.keys.add(key)).is_ok())
    })
    .unwrap_or(false)
}

#[unsafe(no_mangle)]
extern "C" fn loti_recognise(packet: &Packet) -> bool {
    with_session(|session| session.recognise(packet)).unwrap_or(false)
}

#[unsafe(no_mangle)]
extern "C" fn loti_dissect(packet: &Packet) -> *const Dissection {
    with_session(|session| ptr::from_ref(session.dissect(packet))).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn loti_reach(packet: &Packet) {
    with_session(|session| session.reach(packet));
}

#[unsafe(no_mangle)]
extern "C" fn loti_facts(packet: &Packet, with_files: bool) -> *const Facts {
    with_session(|session| ptr::from_ref(session.facts(packet, with_files))).unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn loti_openmv_recognise(packet: &Packet, over: Carrier) -> bool {
    let test = if over == Carrier::Udp { openmv::starts_with_header } else { openmv::holds_header };
    with_session(|_| test(packet.payload())).unwrap_or(false)
}

#[unsafe(no_mangle)]
extern "C" fn loti_openmv_may_follow(packet: &Packet, from_camera: bool) -> bool {
    with_session(|_| openmv::may_follow(packet.payload(), from_camera)).unwrap_or(false)
}

#[unsafe(no_mangle)]
extern "C" fn loti_openmv_cut(packet: &Packet, run: &Carriage) -> usize {
    with_session(|session| session.cameras.cut(packet, run)).unwrap_or(0)
}

#[unsafe(no_mangle)]
extern "C" fn loti_openmv_piece(
    packet: &Packet,
    index: usize,
    found: &mut Piece,
) -> *const Dissection {
    let dissect = |session: &mut Session| {
        let shown;
        (shown, *found) = session.cameras.piece(packet, index)?;
        Some(ptr::from_ref(session.flat.fill(&shown, &session.names, packet)))
    };
    with_session(dissect).flatten().unwrap_or(ptr::null())
}

#[unsafe(no_mangle)]
extern "C" fn loti_opennngp_recognise(packet: &Packet) -> bool {
    with_session(|_| opennngp::has_opennngp_shape(packet.payload())).unwrap_or(false)
}

#[unsafe(no_mangle)]
extern "C" fn loti_opennngp_dissect(packet: &Packet) -> *const Dissection {
    let dissect = |session: &mut Session| {
        let bytes = packet.payload();
        let report = &packet.incomplete().unwrap_or_else(|| opennngp::check(bytes));
        ptr::from_ref(session.flat.fill(&OpenNngp { bytes, report }, &session.names, packet))
    };
    with_session(dissect).unwrap_or(ptr::null())
}
