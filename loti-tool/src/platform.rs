//! The few calls on files that differ between Unix and Windows.

use std::fs::File;
use std::io;
use std::path::Path;

#[cfg(unix)]
mod calls {
    use std::fs::{self, File, Permissions};
    use std::io;
    use std::os::fd::AsFd;
    use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
    use std::path::Path;

    pub fn as_file(stream: impl AsFd) -> io::Result<File> {
        stream.as_fd().try_clone_to_owned().map(File::from)
    }

    pub fn with_mode(builder: &mut tempfile::Builder, mode: u32) {
        builder.permissions(Permissions::from_mode(mode));
    }

    pub fn set_mode(path: &Path, mode: u32) -> io::Result<()> {
        fs::set_permissions(path, Permissions::from_mode(mode))
    }

    pub fn read_start(file: &File, start: &mut [u8]) -> io::Result<()> {
        file.read_exact_at(start, 0)
    }

    pub fn is_root() -> io::Result<bool> {
        Ok(tempfile::tempfile()?.metadata()?.uid() == 0)
    }
}

/// A file has no mode here, and takes its rights from its folder.
#[cfg(windows)]
mod calls {
    use std::fs::File;
    use std::io::{self, Read, Seek, SeekFrom};
    use std::os::windows::io::AsHandle;
    use std::path::Path;

    pub fn as_file(stream: impl AsHandle) -> io::Result<File> {
        stream.as_handle().try_clone_to_owned().map(File::from)
    }

    pub fn with_mode(_: &mut tempfile::Builder, _: u32) {}

    pub fn set_mode(_: &Path, _: u32) -> io::Result<()> {
        Ok(())
    }

    pub fn read_start(mut file: &File, start: &mut [u8]) -> io::Result<()> {
        if !file.metadata()?.is_file() {
            return Err(io::ErrorKind::NotSeekable.into());
        }
        let place = file.stream_position()?;
        let read = file.rewind().and_then(|()| file.read_exact(start));
        file.seek(SeekFrom::Start(place)).and(read)
    }

    pub fn is_root() -> io::Result<bool> {
        Ok(false)
    }
}

pub use calls::{as_file, is_root, read_start, set_mode, with_mode};

/// Makes a new name in the folder last through a crash. Windows cannot open a folder for that.
pub fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}
