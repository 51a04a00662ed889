//! Opens the files that a source names. A unit may be read twice, but a pipe only once, so its bytes are kept.

use std::fs::{File, Metadata};
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

/// What has been read from pipes and devices. Clones share it.
#[derive(Clone, Debug, Default)]
pub struct Streams(Arc<Mutex<Vec<Stream>>>);

#[derive(Debug)]
struct Stream {
    path: PathBuf,
    file: File,
    bytes: Vec<u8>,
}

type Opened = (Box<dyn Read>, Metadata);

impl Streams {
    /// Opens a file of which at most `limit` bytes will be read. `None` if nothing is there, or only a directory.
    pub(crate) fn open(&self, path: &Path, limit: u64) -> io::Result<Option<Opened>> {
        let streams = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = streams.iter_mut().find(|stream| stream.path == path) {
            return known.replay(limit).map(Some);
        }
        let file = match File::open(path) {
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => {
                return Ok(None);
            }
            opened => opened?,
        };
        match file.metadata()? {
            metadata if metadata.is_dir() => Ok(None),
            metadata if metadata.is_file() => Ok(Some((Box::new(file), metadata))),
            _ => streams.push_mut(Stream { path: path.into(), file, bytes: Vec::new() }).replay(limit).map(Some),
        }
    }
}

impl Stream {
    fn replay(&mut self, limit: u64) -> io::Result<Opened> {
        (&self.file).take(limit.saturating_sub(self.bytes.len() as u64)).read_to_end(&mut self.bytes)?;
        Ok((Box::new(Cursor::new(self.bytes.clone())), self.file.metadata()?))
    }
}
