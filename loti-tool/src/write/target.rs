//! Where a command writes a file.

use std::fs::File;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use super::capture::CaptureWriter;
use crate::files;
use crate::output::CannotWrite;
use crate::read::Input;

pub type Writer = BufWriter<File>;

/// A file or standard output. Nothing is touched until it is opened.
pub struct Target(Option<PathBuf>);

impl Target {
    /// Refuses a file that is also an input, a key or a store, and binary output to a terminal.
    pub fn new(path: Option<&Path>, binary: bool, inputs: &[Input]) -> Result<Self> {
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
                Input::Given(_) => None,
            };
            ensure!(
                read != output,
                "the output is also an input ({}), which would be lost. Name another file",
                input.label()
            );
        }
        path.map_or(Ok(()), files::ensure_replaceable)?;
        Ok(Self(path.map(Path::to_path_buf)))
    }

    pub fn is_stdout(&self) -> bool {
        self.0.is_none()
    }

    pub fn extension(&self) -> Option<String> {
        Some(self.0.as_ref()?.extension()?.to_str()?.to_ascii_lowercase())
    }

    pub fn open(&self) -> Result<Writer> {
        let file = match &self.0 {
            Some(path) => File::create(path),
            None => io::stdout().as_fd().try_clone_to_owned().map(File::from),
        };
        self.check(file.map(|file| BufWriter::with_capacity(64 << 10, file)))
    }

    /// pcapng if the name ends so, else pcap.
    pub fn open_capture(&self, mtu: Option<u16>) -> Result<CaptureWriter<Writer>> {
        self.check(CaptureWriter::new(
            self.open()?,
            self.extension().as_deref() == Some("pcapng"),
            mtu,
        ))
    }

    pub fn write_whole(&self, bytes: &[u8]) -> Result<()> {
        let mut writer = self.open()?;
        self.check(writer.write_all(bytes).and_then(|()| writer.flush()))
    }

    /// Names the target in the error of a write.
    pub fn check<T>(&self, result: Result<T, impl Into<anyhow::Error>>) -> Result<T> {
        let name =
            || self.0.as_ref().map_or("standard output".into(), |path| path.display().to_string());
        result.map_err(Into::into).with_context(|| CannotWrite(name()))
    }
}
