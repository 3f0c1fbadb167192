//! The directory that a channel has stored for a session, for those who only read.

use std::fs;

use crate::error::{At, Error};
use crate::home::if_present;
use crate::{Home, LogFile};

impl Home {
    /// The directory of this log's session, unless it ran on another machine.
    pub fn directory_of(&self, log: &LogFile) -> Result<Option<String>, Error> {
        let path = self.directory_path(log);
        let stored = if_present(fs::read_to_string(&path)).at(&path)?.unwrap_or_default();
        // A feed keeps more of its own after a NUL.
        Ok(stored.split('\0').next().filter(|it| !it.is_empty()).map(str::to_owned))
    }
}
