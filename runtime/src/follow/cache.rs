//! A cache file: a value, and the position in the log that it stands for.

use std::fs::{self, File};
use std::io::{BufWriter, ErrorKind};
use std::path::Path;

use mdhive_proto::{Error, Result, pb};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Replaces the file in one step.
pub fn save_cache(path: &Path, position: pb::Position, value: &impl Serialize) -> Result<()> {
    let temp = path.with_extension("new");
    let file = BufWriter::new(File::create(&temp).map_err(Error::internal)?);
    let saved = ([position.change, position.change_id, position.revision], value);
    let file =
        postcard::to_io(&saved, file).map_err(Error::internal)?.into_inner().map_err(Error::internal)?;
    file.sync_all().and_then(|()| fs::rename(temp, path)).map_err(Error::internal)
}

/// `None` if nothing has been saved.
pub fn load_cache<T: DeserializeOwned>(path: &Path) -> Result<Option<(pb::Position, T)>> {
    let bytes = match fs::read(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.map_err(Error::internal)?,
    };
    let ([change, change_id, revision], value): ([i64; 3], T) =
        postcard::from_bytes(&bytes).map_err(Error::internal)?;
    Ok(Some((pb::Position { change, change_id, revision }, value)))
}
