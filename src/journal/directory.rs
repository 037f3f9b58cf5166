//! The state directory: its lock, its key, and setting aside what cannot be used.

use std::{
    fs::{self, File, TryLockError},
    io::Write,
    os::unix::fs::{DirBuilderExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use anyhow::{Context, bail};

pub const DATABASE: &str = "journal.db";
/// Apart from the database, so that a copy of that can be handed on without the means to guess hidden values.
const KEY: &str = "key";
/// Left by a run that met corruption, for the next one to act on.
const CORRUPT: &str = "corrupt";

#[derive(Clone, Debug)]
pub struct Location {
    pub directory: PathBuf,
    /// False for a journal that ends with the process, and so need not survive a power cut.
    pub is_durable: bool,
    /// The cluster's identity, where it is known.
    pub cluster: Option<String>,
    /// Another replica reported on this cluster and has stopped, so a new journal begins with a gap.
    pub had_predecessor: bool,
}

pub struct Directory {
    pub path: PathBuf,
    _lock: File,
}

impl Directory {
    pub fn lock(path: &Path) -> anyhow::Result<Self> {
        let context = || format!("cannot use the state directory {}", path.display());
        fs::DirBuilder::new().recursive(true).mode(0o700).create(path).with_context(context)?;
        let lock = File::options().create(true).append(true).open(path.join("lock")).with_context(context)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                bail!("the state directory {} is in use by another kubewhy; give each its own --state-dir", path.display())
            }
            result => result.with_context(context)?,
        }
        Ok(Self { path: path.into(), _lock: lock })
    }

    pub fn has_key(&self) -> bool {
        self.path.join(KEY).exists()
    }

    pub fn key(&self) -> anyhow::Result<[u8; 16]> {
        let path = self.path.join(KEY);
        if let Some(key) = fs::read(&path).ok().and_then(|bytes| bytes.try_into().ok()) {
            return Ok(key);
        }
        let mut key = [0; 16];
        getrandom::fill(&mut key).map_err(|error| anyhow::anyhow!("cannot make a key: {error}"))?;
        let mut file = File::options().create(true).write(true).truncate(true).mode(0o600).open(&path)?;
        file.write_all(&key).and_then(|()| file.sync_all()).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(key)
    }

    pub fn is_marked_corrupt(&self) -> bool {
        self.path.join(CORRUPT).exists()
    }

    /// Into a subdirectory, since the directory itself may be a mount point.
    pub fn set_aside(&self, stamp: &str) -> anyhow::Result<PathBuf> {
        let aside = tempfile::Builder::new().prefix(&format!("set-aside-{stamp}-")).tempdir_in(&self.path)?.keep();
        for name in [&format!("{DATABASE}-wal"), &format!("{DATABASE}-shm"), DATABASE, KEY, CORRUPT] {
            if self.path.join(name).exists() {
                fs::rename(self.path.join(name), aside.join(name))?;
            }
        }
        Ok(aside)
    }
}

pub fn mark_corrupt(directory: &Path) {
    // If even this fails, the next run meets the corruption by itself.
    let _ = File::create(directory.join(CORRUPT));
}
