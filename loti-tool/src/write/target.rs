//! Where a command writes a file.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use super::capture::CaptureWriter;
use super::precious::{Precious, ensure_replaceable};
use super::resume::resume;
use crate::draft::{self, Draft};
use crate::output::CannotWrite;
use crate::read::Input;

pub type Writer = BufWriter<File>;

/// A file or standard output. A plain file changes only if all is written and [`Target::finish`]ed.
pub struct Target {
    path: Option<PathBuf>,
    draft: Cell<Option<Draft>>,
}

impl Target {
    /// Refuses a file that is also an input or is not `replaceable`, and binary output to a terminal.
    pub fn new(
        path: Option<&Path>,
        binary: bool,
        inputs: &[Input],
        replaceable: &[Precious],
    ) -> Result<Self> {
        let path = path.filter(|path| *path != Path::new("-"));
        ensure!(
            !(binary && path.is_none() && io::stdout().is_terminal()),
            "this output is binary, and would garble the terminal. Name a file, or pipe it on",
        );
        // Only plain files, since to open a named pipe would block.
        let handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        let plain = |handle: Handle| {
            handle.as_file().metadata().is_ok_and(|file| file.is_file()).then_some(handle)
        };
        let output = path.map_or_else(|| Handle::stdout().ok().and_then(plain), handle);
        for input in inputs.iter().filter(|_| output.is_some()) {
            let read = match input {
                Input::File(path) => handle(path),
                Input::Stdin => Handle::stdin().ok(),
                _ => None,
            };
            ensure!(
                read != output,
                "the output is also an input ({}), which would be lost. Name another file",
                input.label()
            );
        }
        path.map_or(Ok(()), |path| ensure_replaceable(path, replaceable))?;
        Ok(Self { path: path.map(Path::to_path_buf), draft: Cell::new(None) })
    }

    pub fn is_stdout(&self) -> bool {
        self.path.is_none()
    }

    pub fn extension(&self) -> Option<String> {
        Some(self.path.as_ref()?.extension()?.to_str()?.to_ascii_lowercase())
    }

    /// `None` for a pipe, a device, and a name for standard output such as `/dev/stdout`.
    fn plain_path(&self) -> Option<&Path> {
        let is_stdout = |path| {
            Handle::from_path(path).is_ok_and(|it| Handle::stdout().is_ok_and(|out| out == it))
        };
        self.path.as_deref().filter(|path| !path.exists() || (path.is_file() && !is_stdout(*path)))
    }

    pub fn holds_a_file(&self) -> bool {
        self.plain_path().is_some_and(Path::exists)
    }

    /// After the last flush. A result that is not whole is kept only where no file was.
    pub fn finish(&self, is_whole: bool) -> Result<()> {
        let draft = self.draft.take().filter(|draft| is_whole || !draft.replaces_a_file());
        self.check(draft.map_or(Ok(()), Draft::commit))
    }

    /// For a capture that is added to as long as a node runs.
    pub fn resume_capture(&self) -> Result<CaptureWriter<Writer>> {
        match self.plain_path() {
            Some(path) => self.check(resume(path, self.extension().as_deref() == Some("pcapng"))),
            None => self.open_capture(None),
        }
    }

    pub fn can_reopen(&self) -> bool {
        self.plain_path().is_some()
    }

    pub fn open(&self) -> Result<Writer> {
        let file = match &self.path {
            _ if let Some(path) = self.plain_path() => Draft::growing(path).and_then(|draft| {
                let file = draft.file.try_clone();
                self.draft.set(Some(draft));
                file
            }),
            Some(path) => File::create(path),
            None => crate::platform::as_file(io::stdout()),
        };
        self.check(file.map(|file| BufWriter::with_capacity(64 << 10, file)))
    }

    /// pcapng if the name ends in .pcapng, else pcap.
    pub fn open_capture(&self, mtu: Option<u16>) -> Result<CaptureWriter<Writer>> {
        self.check(CaptureWriter::new(
            self.open()?,
            self.extension().as_deref() == Some("pcapng"),
            mtu,
        ))
    }

    pub fn write_whole(&self, bytes: &[u8]) -> Result<()> {
        if let Some(path) = self.plain_path() {
            return draft::replace_file(path, bytes, draft::PUBLIC);
        }
        let mut writer = self.open()?;
        self.check(writer.write_all(bytes).and_then(|()| writer.flush()))
    }

    /// Names the target in the error of a write.
    pub fn check<T>(&self, result: Result<T, impl Into<anyhow::Error>>) -> Result<T> {
        let name = || {
            self.path.as_ref().map_or("standard output".into(), |path| path.display().to_string())
        };
        result.map_err(Into::into).with_context(|| CannotWrite(name()))
    }
}
