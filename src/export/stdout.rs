//! The sink that prints records.

use std::io::ErrorKind;

use tokio::sync::oneshot;
use tracing::warn;

use super::{Feed, RETRY, printer::Printer};

pub struct Stdout {
    finish: Option<oneshot::Sender<()>>,
    /// Resolves once the thread has ended, which it does by itself when the reader of standard output is gone.
    ended: oneshot::Receiver<()>,
}

impl Stdout {
    pub fn start(feed: Feed, mut printer: Printer) -> std::io::Result<Self> {
        let ((finish, finishing), (has_ended, ended)) = (oneshot::channel::<()>(), oneshot::channel());
        feed.spawn(async move |feed| {
            tokio::select! {
                () = print_all(&feed, &mut printer) => {}
                _ = finishing => drop(printer.finish()),
            }
            drop::<oneshot::Sender<()>>(has_ended);
        })?;
        Ok(Self { finish: Some(finish), ended })
    }

    pub fn has_ended(&mut self) -> bool {
        self.ended.try_recv() != Err(oneshot::error::TryRecvError::Empty)
    }

    /// Lets the printer write its last lines.
    pub async fn finish(&mut self) {
        self.finish = None;
        if !self.ended.is_terminated() {
            let _ = (&mut self.ended).await;
        }
    }
}

async fn print_all(feed: &Feed, printer: &mut Printer) {
    let mut has_complained = false;
    loop {
        feed.ready().await;
        let result = feed.read().map_err(std::io::Error::other).and_then(|(entries, position)| {
            entries.iter().for_each(|entry| printer.add_json(&entry.body));
            printer.flush().map(|()| feed.cursor.acknowledge(position, entries.len(), 0))
        });
        match result {
            Ok(()) => has_complained = false,
            Err(error) if error.kind() == ErrorKind::BrokenPipe => return,
            Err(error) => {
                if !std::mem::replace(&mut has_complained, true) {
                    warn!("cannot print records, and will retry: {error}");
                }
                tokio::time::sleep(RETRY).await;
            }
        }
    }
}
