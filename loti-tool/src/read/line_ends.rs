//! Notices a binary file that was passed on as text, and so has CR LF wherever it had LF.

pub const CONVERTED: &str = "its line ends were converted, as if it were text, and that has damaged it. \
    git's autocrlf, FTP in ASCII mode and a terminal (`docker run -t`, `ssh -t`) do that. Get the file again: \
    leave out `-t`, or mark such files as `binary` in .gitattributes";

#[derive(Default)]
pub struct LineEnds {
    with_return: bool,
    without: bool,
}

impl LineEnds {
    pub fn of(bytes: &[u8]) -> Self {
        let mut ends = Self::default();
        ends.look_at(bytes);
        ends
    }

    /// The first bare LF shows that nothing was converted, so a sound file costs next to nothing.
    pub fn look_at(&mut self, bytes: &[u8]) {
        let mut feeds = memchr::memchr_iter(b'\n', bytes);
        while !self.without
            && let Some(at) = feeds.next()
        {
            *if bytes[..at].ends_with(b"\r") { &mut self.with_return } else { &mut self.without } =
                true;
        }
    }

    /// Converted line ends are the likely cause only if the file is known to be damaged.
    pub fn are_converted(&self) -> bool {
        self.with_return && !self.without
    }
}

/// The bytes with LF for each CR LF.
pub fn undo(bytes: &[u8]) -> Vec<u8> {
    let is_added = |at: &usize| bytes[*at..].starts_with(b"\r\n");
    (0..bytes.len()).filter(|at| !is_added(at)).map(|at| bytes[at]).collect()
}
