//! Results go to standard output, and all else to standard error.

use std::fmt::{self, Display};
use std::io::{self, Stdout, Write};

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::{Context, Result};
use loti_core::limits::Limit;
use loti_core::verify::{Severity, Verdict};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const DOUBTFUL: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const DERIVED: Style = AnsiColor::Cyan.on_default();

pub fn verdict_style(verdict: Verdict) -> Style {
    match verdict {
        Verdict::Valid => GOOD,
        Verdict::Invalid | Verdict::Malformed => BAD,
        _ => DOUBTFUL,
    }
}

pub fn severity_style(severity: Severity) -> Style {
    if severity == Severity::Error { BAD } else { DOUBTFUL }
}

/// The context of a failed write of results, with the name of their destination.
#[derive(Debug)]
pub struct CannotWrite(pub String);

impl Display for CannotWrite {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "cannot write {}", self.0)
    }
}

/// Whether whoever read the results has gone, as `head` does. Any other broken pipe is a failure.
pub fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let mut io_errors = error.chain().filter_map(|cause| cause.downcast_ref::<io::Error>());
    error.is::<CannotWrite>() && io_errors.any(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Writes styles only where they are wanted, which is faster than stripping them afterwards.
#[derive(Clone, Copy)]
pub struct Painter {
    colour: bool,
}

impl Painter {
    pub fn paint(self, style: Style, text: impl Display) -> impl Display {
        fmt::from_fn(move |f| {
            if !self.colour {
                return text.fmt(f);
            }
            write!(f, "{style}")?;
            text.fmt(f)?;
            write!(f, "{style:#}")
        })
    }
}

/// Standard output, buffered until [`Out::flush`].
pub struct Out {
    pub buffer: Vec<u8>,
    pub painter: Painter,
    stream: AutoStream<Stdout>,
}

impl Out {
    pub fn new() -> Self {
        let colour = AutoStream::choice(&io::stdout()) != ColorChoice::Never;
        Self {
            buffer: Vec::new(),
            painter: Painter { colour },
            stream: AutoStream::always(io::stdout()),
        }
    }

    pub fn line(&mut self, text: impl Display) {
        // Writing to a Vec cannot fail.
        let _ = writeln!(self.buffer, "{text}");
    }

    /// Appends text without a formatter, unless it needs colour.
    #[inline(always)]
    pub fn push(&mut self, style: Style, parts: &[&str]) {
        if self.painter.colour {
            return self.push_in_colour(style, parts);
        }
        for part in parts {
            self.buffer.extend_from_slice(part.as_bytes());
        }
    }

    fn push_in_colour(&mut self, style: Style, parts: &[&str]) {
        let _ = write!(self.buffer, "{style}{}{style:#}", parts.concat());
    }

    /// Whether the buffer has as much as a pipe holds.
    pub fn is_full(&self) -> bool {
        self.buffer.len() > 64 << 10
    }

    pub fn flush(&mut self) -> Result<()> {
        let written = self.stream.write_all(&self.buffer).and_then(|()| self.stream.flush());
        self.buffer.clear();
        written.with_context(|| CannotWrite("standard output".into()))
    }
}

static IS_QUIET: AtomicBool = AtomicBool::new(false);

/// Drops all messages of `work`, which is an extra reading of the inputs that the user need not hear of.
pub fn quietly<T>(work: impl FnOnce() -> T) -> T {
    let was_quiet = IS_QUIET.swap(true, Ordering::Relaxed);
    let result = work();
    IS_QUIET.store(was_quiet, Ordering::Relaxed);
    result
}

pub fn note(text: impl Display) {
    tell(BOLD, "note", text);
}

/// Reports a limit, unless it has been reported already.
pub fn note_limit(limit: Limit) {
    static TOLD: Mutex<Vec<Limit>> = Mutex::new(Vec::new());
    if let Ok(mut told) = TOLD.lock()
        && !told.contains(&limit)
        && !IS_QUIET.load(Ordering::Relaxed)
    {
        told.push(limit);
        note(limit);
    }
}

pub fn warning(text: impl Display) {
    tell(DOUBTFUL, "warning", text);
}

pub fn error(text: impl Display) {
    tell(BAD, "error", text);
}

fn tell(style: Style, kind: &str, text: impl Display) {
    if IS_QUIET.load(Ordering::Relaxed) {
        return;
    }
    // With standard error gone, there is nowhere left to complain.
    let _ = anstream::stderr().write_all(format!("{style}{kind}:{style:#} {text}\n").as_bytes());
}
