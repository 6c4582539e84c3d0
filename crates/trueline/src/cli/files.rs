//! Input and output files. The name `-` stands for standard input or output.

use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use trueline::Source;

use super::failure::{Failure, Result};

pub fn is_standard_stream(path: &Path) -> bool {
    path.as_os_str() == "-"
}

/// What messages call the input at `path`.
pub fn display_name(path: &Path) -> String {
    if is_standard_stream(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub fn read_source(path: &Path) -> Result<Source> {
    let bytes = if is_standard_stream(path) {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else {
        fs::read(path)
    };
    Ok(Source::new(display_name(path), bytes.map_err(|error| Failure::io("read", path, error))?))
}

/// The last part of `input` with `extension` for its own: where a compiler puts its output by default.
pub fn in_current_folder(input: &Path, extension: &str) -> PathBuf {
    let mut name = OsString::from(input.file_stem().unwrap_or_default());
    name.push(".");
    name.push(extension);
    name.into()
}

pub fn print(text: &str) -> Result {
    write(Path::new("-"), text.as_bytes())
}

/// Writes an output, so that a file is either whole or untouched.
pub fn write(path: &Path, bytes: &[u8]) -> Result {
    let written = if is_standard_stream(path) {
        let mut stdout = io::stdout().lock();
        match stdout.write_all(bytes).and_then(|()| stdout.flush()) {
            // The reader has seen enough, as `head` does.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => return Err(Failure::Reported),
            written => written,
        }
    } else if fs::symlink_metadata(path).is_ok_and(|existing| !existing.is_file()) {
        // A device, a pipe, or a link such as /dev/stdout must be written through, not replaced.
        fs::write(path, bytes)
    } else {
        replace(path, bytes)
    };
    written.map_err(|error| Failure::io("write", path, error))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let mut file = tempfile::Builder::new()
        .prefix(".trueline-")
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(Path::new(".")))
        // The name of the temporary file would only puzzle the user.
        .map_err(|error| io::Error::from(error.kind()))?;
    file.as_file_mut().write_all(bytes)?;
    file.persist(path)?;
    Ok(())
}

pub fn temporary_folder() -> Result<tempfile::TempDir> {
    tempfile::Builder::new()
        .prefix("trueline-")
        .tempdir()
        .map_err(|error| Failure::new(format!("cannot make a temporary folder: {error}")))
}
