//! Frames as the file numbers them, and as Wireshark does.
//!
//! A read filter drops frames after they were dissected, and gives each dropped frame's number to the
//! next. The inspector must tell all frames apart, so it gets the file's numbers.

#[derive(Default)]
pub struct FrameNumbers {
    /// From each of Wireshark's numbers on, how many frames were dropped before.
    dropped: Vec<(u32, u32)>,
    /// Wireshark's number for the last frame whose first visit is over.
    ended: u32,
}

impl FrameNumbers {
    /// Takes each first visit.
    pub fn visit(&mut self, shown: u32) {
        if std::mem::take(&mut self.ended) == shown {
            let dropped = self.dropped.last().map_or(0, |it| it.1) + 1;
            self.dropped.pop_if(|it| it.0 == shown);
            self.dropped.push((shown, dropped));
        }
    }

    pub fn end(&mut self, shown: u32) {
        self.ended = shown;
    }

    pub fn in_file(&self, shown: u32) -> u32 {
        let before = &self.dropped[..self.dropped.partition_point(|it| it.0 <= shown)];
        shown + before.last().map_or(0, |it| it.1)
    }

    /// `None` for a frame that was dropped.
    pub fn shown(&self, in_file: u64) -> Option<u32> {
        let in_file = u32::try_from(in_file).ok()?;
        let before = &self.dropped[..self.dropped.partition_point(|it| it.0 + it.1 <= in_file)];
        Some(in_file - before.last().map_or(0, |it| it.1)).filter(|it| self.in_file(*it) == in_file)
    }
}
