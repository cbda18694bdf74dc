//! Saves the data that was read from OpenMV channels. No file is named by what a camera sent.

use std::collections::BTreeSet;

use super::dissect::OpenMv;
use super::exchange::{Exchange, Extent, Part, Party, Read};
use super::limits::MESSAGE_BYTES;
use super::packet::parse;
use super::picture::Picture;
use crate::base::finding::Code;
use crate::base::flow::Carrier;
use crate::base::origin::Origin;
use crate::base::packet::Packet;
use crate::base::text::Count;

/// How many channels may have a file that waits.
const MOST_WAITING: usize = 32;

/// A file to save. Its name never comes from captured text.
pub struct Extracted {
    /// The file's name without the extension.
    pub stem: String,
    /// Without the dot.
    pub extension: &'static str,
    /// The file's content.
    pub bytes: Vec<u8>,
    /// What the user must know about the file, in words that can follow its name.
    pub note: Option<String>,
}

/// Gathers the files that the packets of any number of cameras carry.
#[derive(Default)]
pub struct Channels {
    /// Each channel's last file, oldest first: its next read may go on where that stopped.
    waiting: Vec<File>,
    is_in_use: bool,
    /// The channels that gave a file.
    channels: BTreeSet<u8>,
    files: u64,
    frames: u64,
    partial: u64,
}

/// The input, the conversation and the channel.
type Source = (u32, Carrier, u8);

/// Reads that go on from one another.
struct File {
    number: u64,
    source: Source,
    is_stream: bool,
    /// Three offsets in the channel: the file's start, the end of its last read, and the end of the last
    /// request that went on from there.
    span: Option<[u64; 3]>,
    data: Vec<u8>,
    /// The read whose fragments are coming, and where in `data` they start.
    open: Option<(u64, usize)>,
    has_gap: bool,
    is_cut_by_cap: bool,
    /// A NAK ended the file's last read.
    ran_dry: bool,
    /// The conversation has had damaged or lost packets since the file's last read.
    follows_loss: bool,
    /// The sequence numbers show that some lost packets never came again.
    follows_jump: bool,
}

/// How much of a reply some bytes are.
#[derive(Clone, Copy, PartialEq)]
enum Share {
    Fragment,
    All,
    /// The channel gave all that it had, though more was asked for.
    Dry,
}

impl File {
    fn goes_on_with(&self, read: Read) -> bool {
        let is_next = self.span.zip(read.asked).is_some_and(|([_, end, asked_to], asked)| {
            let offset = u64::from(asked.offset);
            let follows_loss = self.follows_loss || read.starts_in_turn == Some(false);
            offset >= end && (offset == end || offset < asked_to || follows_loss)
        });
        is_next || self.open.is_some_and(|(number, _)| number == read.number)
    }

    fn add(&mut self, read: Read, bytes: &[u8], share: Share) {
        let start = match self.open.take() {
            Some((number, start)) if number == read.number => start,
            unfinished => {
                let skips = self
                    .span
                    .zip(read.asked)
                    .is_some_and(|([_, end, _], it)| u64::from(it.offset) > end);
                // A reply that is out of turn may answer another request than the request in view.
                let starts_well = read.starts_in_turn.unwrap_or(read.asked.is_some())
                    && read.unanswered_from.is_none();
                let may_be_next_frame = self.is_stream && self.follows_jump;
                self.has_gap |= unfinished.is_some() || skips || !starts_well || may_be_next_frame;
                self.data.len()
            }
        };
        match share {
            Share::Fragment => self.open = Some((read.number, start)),
            _ => self.data.truncate(start),
        }
        self.data.extend(bytes);
        self.has_gap |= read.asked.is_some_and(|asked| match share {
            Share::All => bytes.len() != asked.count as usize,
            Share::Dry | Share::Fragment => bytes.len() > asked.count as usize,
        });
        (self.follows_loss, self.follows_jump, self.ran_dry) = (false, false, share == Share::Dry);
        self.span = read.asked.map(|asked| {
            let offset = u64::from(asked.offset);
            let end = if share == Share::Dry { offset + bytes.len() as u64 } else { asked.end() };
            [self.span.map_or(offset, |span| span[0]), end, end]
        });
    }

    /// Why the file is not all that was read, or not a whole frame.
    fn lack(&self, picture: Option<Picture>) -> Option<String> {
        let size = Count(self.data.len(), "byte");
        let asked = self.span.map(|[start, _, asked_to]| asked_to - start);
        let is_short = asked.is_some_and(|asked| asked > self.data.len() as u64);
        match asked {
            Some(asked) if is_short => Some(format!(
                "it has {size} of the {asked} that were asked for, with the gaps closed up"
            )),
            Some(asked) if asked < self.data.len() as u64 => Some(format!(
                "it has {size} where {asked} were asked for, so it may be of another read"
            )),
            _ if self.has_gap || self.open.is_some() => {
                Some(format!("it has {size}, and the input may lack more of them"))
            }
            _ if self.is_cut_by_cap => Some(format!(
                "a file ends once it is past {} MiB, and any more is in the next",
                MESSAGE_BYTES.most >> 20
            )),
            _ if self.is_stream && picture.is_none_or(|it| it.lacks_pixels()) => {
                Some(format!("it has {size}, which are not a whole frame"))
            }
            _ => None,
        }
    }
}

impl Channels {
    fn save(&mut self, place: usize, files: &mut Vec<Extracted>) {
        let file = self.waiting.remove(place);
        let start = file.span.map_or(0, |span| span[0]);
        let picture = Picture::parse(&file.data).filter(|_| file.is_stream && start == 0);
        let lack = file.lack(picture);
        let image = picture.filter(|_| lack.is_none()).and_then(|picture| picture.image());
        self.frames += u64::from(image.is_some());
        self.partial += u64::from(lack.is_some());
        let mark = if lack.is_some() { "-partial" } else { "" };
        let stem = format!("channel-{}-{:06}{mark}", file.source.2, file.number);
        let offset = (start > 0).then(|| format!("starts at offset {start} of its channel"));
        let notes = offset.into_iter().chain(lack.map(|why| format!("is partial: {why}")));
        let note = notes.reduce(|offset, lack| format!("{offset}, and {lack}"));
        files.push(Extracted { stem: stem.clone(), extension: "bin", bytes: file.data, note });
        files.extend(image.map(|(extension, bytes)| Extracted {
            stem,
            extension,
            bytes,
            note: None,
        }));
    }

    /// The file that takes this read. If that is a new file, the channel's earlier file is saved.
    fn file_for(
        &mut self,
        source: Source,
        read: Read,
        exchange: &Exchange,
        files: &mut Vec<Extracted>,
    ) -> &mut File {
        match self.waiting.iter().position(|file| file.source == source) {
            Some(place) if self.waiting[place].goes_on_with(read) => {
                return &mut self.waiting[place];
            }
            Some(place) => {
                // In a dump the host's NAK passes for the camera's, until the camera sends again.
                let is_resent = read.asked.is_none() && read.starts_in_turn == Some(false);
                self.waiting[place].has_gap |= self.waiting[place].ran_dry && is_resent;
                self.save(place, files);
            }
            None => {}
        }
        self.files += 1;
        self.channels.insert(source.2);
        self.waiting.push_mut(File {
            number: self.files,
            source,
            is_stream: exchange.is_stream(),
            span: None,
            data: Vec::new(),
            open: None,
            has_gap: false,
            is_cut_by_cap: false,
            ran_dry: false,
            follows_loss: false,
            follows_jump: false,
        })
    }
}

impl Channels {
    /// Takes the next packet, and adds the files that are now finished.
    pub fn take(
        &mut self,
        origin: Origin,
        packet: &Packet,
        piece: &OpenMv,
        files: &mut Vec<Extracted>,
    ) {
        let OpenMv { judgement, exchange } = piece;
        self.is_in_use = true;
        let conversation = (origin.capture, packet.carrier.conversation());
        let shows_loss = judgement.findings.iter().chain(&exchange.findings).any(|it| {
            matches!(it.code, Code::Sequence | Code::HeaderCrc | Code::Truncated | Code::Incomplete)
        });
        for file in self.waiting.iter_mut().filter(|it| (it.source.0, it.source.1) == conversation)
        {
            file.follows_loss |= shows_loss;
            file.follows_jump |= exchange.is_out_of_turn;
        }
        let (Some(read), Ok(packet)) = (exchange.read, parse(&packet.payload)) else { return };
        let source = (conversation.0, conversation.1, packet.header.channel);
        let starts_over = |file: &File| {
            let goes_back =
                |([_, end, _], asked): ([u64; 3], Extent)| u64::from(asked.offset) < end;
            file.source == source
                && exchange.sender == Party::Host
                && file.span.zip(read.asked).is_some_and(goes_back)
        };
        if let Some(place) = self.waiting.iter().position(starts_over) {
            self.save(place, files);
        }
        let last = self.waiting.iter_mut().find(|file| file.source == source);
        let span = last
            .filter(|file| file.open.is_none_or(|it| it.0 != read.number))
            .and_then(|file| file.span.as_mut());
        let is_data = exchange.sender == Party::Camera && !packet.header.flags.is_receipt();
        let (bytes, share) = match &exchange.part {
            Part::Last { message, .. } => {
                (&message[..], if is_data { Share::All } else { Share::Dry })
            }
            Part::Whole if is_data => (packet.payload, Share::All),
            Part::Piece if is_data => (packet.payload, Share::Fragment),
            Part::Whole if let Some(([_, end, asked_to], asked)) = span.zip(read.asked) => {
                // What is asked for is due, until the camera refuses it.
                let offset = u64::from(asked.offset);
                if (*end..=*asked_to).contains(&offset) {
                    *asked_to = if exchange.sender == Party::Host { asked.end() } else { offset };
                }
                return;
            }
            _ => return,
        };
        if !bytes.is_empty() {
            self.file_for(source, read, exchange, files).add(read, bytes, share);
        }
        let held = |waiting: &[File]| waiting.iter().map(|file| file.data.len()).sum::<usize>();
        while self.waiting.len() > MOST_WAITING || held(&self.waiting) > MESSAGE_BYTES.most {
            self.waiting[0].is_cut_by_cap = held(&self.waiting[..1]) > MESSAGE_BYTES.most;
            self.save(0, files);
        }
    }

    /// Adds the files that are left. Gives a line that sums all up, unless there was no packet.
    pub fn finish(&mut self, files: &mut Vec<Extracted>) -> Option<String> {
        while !self.waiting.is_empty() {
            self.save(0, files);
        }
        let channels = Count(self.channels.len(), "OpenMV channel");
        let partial =
            if self.partial > 0 { format!("; {} partial", self.partial) } else { String::new() };
        self.is_in_use.then(|| {
            format!(
                "{} from {channels}, with {}{partial}",
                Count(self.files, "read"),
                Count(self.frames, "frame")
            )
        })
    }
}
