//! The sinks and the queries. Each reads the journal at its own pace, so none can hold up another or the watches.

pub mod election;
pub mod history;
pub mod line;
pub mod metrics;
pub mod otlp;
pub mod printer;
pub mod stdout;
mod table;

use std::sync::Arc;

use self::election::Leadership;
use crate::journal::{Cursor, Entry, Progress, Reader};

const RETRY: std::time::Duration = std::time::Duration::from_millis(250);

/// One sink's view of the journal.
pub struct Feed {
    progress: Arc<Progress>,
    cursor: Arc<Cursor>,
    leadership: Leadership,
    reader: Reader,
}

impl Feed {
    pub fn new(progress: Arc<Progress>, cursor: Arc<Cursor>, leadership: Leadership) -> anyhow::Result<Self> {
        Ok(Self { reader: Reader::open(&progress.directory)?, progress, cursor, leadership })
    }

    /// Waits until there is something to export, and this replica is the one to do so.
    async fn ready(&self) {
        loop {
            self.progress.wait_beyond(&self.cursor).await;
            if self.leadership.is_held() {
                return;
            }
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Reads the next entries, and gives the position to acknowledge for them. This blocks.
    fn read(&self) -> rusqlite::Result<(Vec<Entry>, i64)> {
        self.reader.next_for(self.cursor.sink, self.cursor.position(), self.progress.head())
    }

    /// Runs `sink` on a thread and a runtime of its own, where it may block.
    fn spawn<F: Future<Output = ()>>(
        self,
        sink: impl FnOnce(Self) -> F + Send + 'static,
    ) -> std::io::Result<std::thread::JoinHandle<()>> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        std::thread::Builder::new()
            .name(self.cursor.sink.name().into())
            .spawn(move || runtime.block_on(async { sink(self).await }))
    }
}
