//! `kubewhy check`

use std::{path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::bail;

use super::flags::{ConfigFile, Output, refuse_misspelt_builtins};
use crate::{
    clock,
    engine::Snapshots,
    export::printer::{Format, Printer},
    model::{Action, Record, Status, Tally},
    source::documents,
};

#[derive(clap::Args)]
pub struct Check {
    /// YAML, JSON, JSON Lines or a List; - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    output: Output,
}

/// A record about a whole command, of which `role` tells the several apart.
pub fn command_record(role: &str) -> Record {
    let timestamp = clock::now();
    Record { timestamp, id: crate::engine::record_id(&[&timestamp.0.to_string(), role]), ..Record::default() }
}

/// The exit code is the verdict, also for a reader that has stopped reading.
pub fn unless_unread(result: std::io::Result<()>) -> std::io::Result<()> {
    result.or_else(|error| if error.kind() == std::io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
}

pub fn exit_code(tally: &Tally) -> ExitCode {
    if tally.worst().is_some_and(Status::is_bad) { ExitCode::FAILURE } else { ExitCode::SUCCESS }
}

impl Check {
    pub fn execute(self) -> anyhow::Result<ExitCode> {
        let config = self.config.load()?;
        refuse_misspelt_builtins(&config)?;
        let mut snapshots = Snapshots::new(Arc::new(config));
        let mut printer = Printer::new(self.output.format, false);
        let (mut tally, mut errors, now) = (Tally::default(), Vec::new(), clock::now());
        // In JSON, each line before the summary is an object's.
        let add_phase = |printer: &mut Printer, status| {
            if printer.format != Format::Json {
                printer.add(&Record::phase(Action::Wait, status, command_record("")));
            }
        };
        add_phase(&mut printer, Status::Started);
        for file in &self.files {
            let text = documents::read_text(file).unwrap_or_else(|error| {
                errors.push(format!("{error:#}"));
                String::new()
            });
            let unread = documents::each_object(&text, |object| {
                let record = snapshots.judge(&object, now).map_err(|error| error.to_string())?;
                record.status.into_iter().for_each(|status| tally.add(status));
                printer.add(&record);
                if tally.total().is_multiple_of(1000) {
                    unless_unread(printer.flush()).map_err(|error| error.to_string())?;
                }
                Ok(())
            });
            errors.extend(unread.into_iter().map(|error| format!("{} {error}", file.display())));
        }
        if tally.total() > 0 || errors.is_empty() {
            add_phase(&mut printer, Status::Finished);
            printer.add(&tally.summary(Action::Wait, command_record("summary")));
            unless_unread(printer.finish())?;
        }
        if errors.is_empty() { Ok(exit_code(&tally)) } else { bail!(errors.join("\n")) }
    }
}
