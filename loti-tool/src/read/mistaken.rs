//! Says what a file is that could not be read at all.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use loti_core::inspect::PROTOCOLS;
use memchr::memmem;

use super::container::{is_capture, starts_pcap};
use super::line_ends::{CONVERTED, LineEnds};

/// This many first bytes tell what a file is.
pub const TELLING: usize = 8192;

/// By the extension that `infer` gives: the name of an archive, and the command that opens it.
const ARCHIVES: [(&str, &str, &str); 5] = [
    ("bz2", "compressed with bzip2", "bzcat FILE | loti-tool decode -"),
    ("zip", "a zip archive", "unzip FILE"),
    ("7z", "a 7-Zip archive", "7z x FILE"),
    ("tar", "a tar archive", "tar xf FILE"),
    ("rar", "a RAR archive", "unrar x FILE"),
];

/// The end of pcapng's first twelve bytes, which no conversion of text touches.
const PCAPNG_ORDER: &[u8] = b"M<+\x1a";
/// pcap's magic number, as the code pages 437 and 850 of a Windows console show it.
const PCAP_AS_TEXT: [&str; 4] = ["╘├▓í", "È├▓í", "M<▓í", "\u{fffd}ò\u{fffd}"];

pub fn is_archive(start: &[u8]) -> bool {
    infer::get(start).is_some_and(|kind| ARCHIVES.iter().any(|it| it.0 == kind.extension()))
}

fn is_ours(start: &[u8]) -> bool {
    let mut magics = PROTOCOLS.iter().flat_map(|it| it.files).map(|(magic, _)| *magic);
    start.first_chunk().copied().is_some_and(is_capture) || magics.any(|it| start.starts_with(it))
}

/// `start` is the start of the file, unpacked and, if that was UTF-16, as UTF-8.
pub fn explain(start: &[u8], is_text: bool) -> Option<String> {
    if let Some(kind) = infer::get(start) {
        let extension = kind.extension();
        return Some(match ARCHIVES.iter().find(|it| it.0 == extension) {
            Some((_, name, command)) => {
                format!("this is {name}, which is not read. Convert it first: `{command}`")
            }
            None if extension == "html" => {
                "this is a web page, and not the file that the page offers. \
                Download the file itself, by a link such as \"Raw\" or \"Download\""
                    .into()
            }
            None => format!(
                "this is a file of the type {extension} ({}), and not a capture or a proof. If it is the \
                 document, give its proof as the input",
                kind.mime_type()
            ),
        });
    }
    is_text.then(|| in_base64(start).or_else(|| passed_as_text(start)))?.map(String::from)
}

fn in_base64(start: &[u8]) -> Option<&'static str> {
    let mut lines = start.split(|byte| *byte == b'\n').map(<[u8]>::trim_ascii);
    let line = lines.find(|line| !line.is_empty() && !line.starts_with(b"-----"))?;
    is_ours(&STANDARD.decode(line.get(..12)?).ok()?)
        .then_some("this is a proof or a capture in base64. Decode it first: `grep -v '^-' FILE | base64 -di > OUT`")
}

fn passed_as_text(start: &[u8]) -> Option<&'static str> {
    let pcapng_at = memmem::find(start, PCAPNG_ORDER);
    let pcap_at = (0..start.len()).find(|at| starts_pcap(&start[*at..]));
    if is_ours(start) || PCAP_AS_TEXT.iter().any(|it| start.starts_with(it.as_bytes())) {
        Some(
            "this was saved as text, as PowerShell's `>` and `|` do, and that has damaged it for good. Make \
             the file again with the program's own option for an output file, or use `>` in cmd.exe",
        )
    } else if LineEnds::of(start).are_converted() || pcapng_at.is_some_and(|at| at < 8) {
        pcap_at.or(pcapng_at).map(|_| CONVERTED)
    } else {
        pcap_at.or(pcapng_at).map(|_| {
            "text stands before this capture, as when `2>&1` mixes in tcpdump's messages. Capture again without that"
        })
    }
}
