//! Writes a file so that a failure leaves what was there before.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

/// The most symbolic links to follow in a row.
const MAX_LINKS: usize = 40;

/// The most names to try for the file that is written first.
const MAX_DRAFTS: usize = 100;

/// Replaces a file's contents at one stroke. A device or a pipe is written as it is.
pub(super) fn write(path: &Path, pieces: &[&[u8]]) -> io::Result<()> {
    let Some(destination) = replaceable(path) else { return write_all(File::create(path)?, pieces) };
    let old = fs::metadata(&destination).ok();
    if old.is_some() {
        // Renaming would replace even a file that is protected from writing.
        File::options().write(true).open(&destination)?;
    }
    let (draft, file) = match create_beside(&destination) {
        // A directory that takes no new files may still hold one that can be written.
        Err(error) if error.kind() == ErrorKind::PermissionDenied && old.is_some() => {
            return write_all(File::create(path)?, pieces);
        }
        created => created?,
    };
    let written =
        write_all(&file, pieces).and_then(|()| old.map_or(Ok(()), |old| file.set_permissions(old.permissions())));
    drop(file);
    written.and_then(|()| fs::rename(&draft, &destination)).inspect_err(|_| _ = fs::remove_file(&draft))
}

/// Writes pieces one after another.
pub(super) fn write_all(to: impl Write, pieces: &[&[u8]]) -> io::Result<()> {
    let mut to = BufWriter::with_capacity(1 << 16, to);
    pieces.iter().try_for_each(|piece| to.write_all(piece)).and_then(|()| to.flush())
}

/// The ordinary file, present or not, that a path leads to through any symbolic links.
fn replaceable(path: &Path) -> Option<PathBuf> {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        // Paths such as `/dev/stdout` stand for a file that is open already, even where they look like links.
        if path.starts_with("/proc") || path.starts_with("/dev/fd") {
            return None;
        }
        match fs::symlink_metadata(&path) {
            Ok(metadata) if metadata.is_symlink() => path = path.parent()?.join(fs::read_link(&path).ok()?),
            Ok(metadata) => return metadata.is_file().then_some(path),
            Err(error) => return (error.kind() == ErrorKind::NotFound).then_some(path),
        }
    }
    None
}

/// Makes a new file in the same directory, from where a rename cannot be seen half done.
fn create_beside(path: &Path) -> io::Result<(PathBuf, File)> {
    for attempt in 0..MAX_DRAFTS {
        let draft = path.with_file_name(format!(".girih-{}-{attempt}.tmp", std::process::id()));
        match File::create_new(&draft) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            created => return Ok((draft, created?)),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}
