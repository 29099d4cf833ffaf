//! The file of results: a line of JSON for each input, which is only ever added to.

use std::collections::HashMap;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use sinopia::Error;

use super::record::{Record, VERSION};

pub(super) struct Results<'a> {
    path: &'a Path,
    file: File,
    /// The complete records that were there, by input, flags and digest.
    earlier: HashMap<[String; 3], Record>,
    /// Whether the file ends in the middle of a line, as when a search was killed while writing.
    is_cut_off: bool,
}

impl<'a> Results<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self, Error> {
        let file = File::options().read(true).append(true).create(true).open(path);
        let (mut file, mut bytes) = (file.map_err(Error::io("open", path))?, Vec::new());
        file.read_to_end(&mut bytes).map_err(Error::io("read", path))?;
        let text = String::from_utf8_lossy(&bytes);
        let mut earlier = HashMap::new();
        for (number, line) in (1..).zip(text.trim_start_matches('\u{feff}').lines()) {
            let refuse = |why| Error::Input(format!("{}:{number}: {why}", path.display()));
            match serde_json::from_str::<Record>(line) {
                Ok(record) if record.version > VERSION => {
                    return Err(refuse("this result is from a later release of Sinopia".into()));
                }
                Ok(record) if record.interrupted => {}
                Ok(record) => {
                    let key = [&record.input, &record.flags, &record.digests[0]].map(String::clone);
                    earlier.insert(key, record);
                }
                Err(error) if error.is_eof() => {}
                Err(error) => {
                    return Err(refuse(format!("this is not a result of a search: {error}")));
                }
            }
        }
        Ok(Self { path, file, earlier, is_cut_off: !text.is_empty() && !text.ends_with('\n') })
    }

    pub(super) fn earlier(&self, key: &[String; 3]) -> Option<&Record> {
        self.earlier.get(key)
    }

    /// One write adds the whole line, so that several searches can share the file.
    pub(super) fn add(&mut self, record: &Record) -> Result<(), Error> {
        let start = if std::mem::take(&mut self.is_cut_off) { "\n" } else { "" };
        let line = format!("{start}{}\n", serde_json::to_string(record).expect("it is plain data"));
        self.file.write_all(line.as_bytes()).map_err(Error::io("write", self.path))
    }
}
