//! Writes records to standard output in one of the three formats.

use std::{
    fmt::Write as _,
    io::{self, IsTerminal, Write},
};

use super::{line, table::Table};
use crate::model::{Record, Status, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A sentence for each record
    Events,
    /// One JSON object to a line
    Json,
    /// A row for each object, kept up to date at a terminal
    Table,
}

pub struct Printer {
    pub format: Format,
    /// Whether lines begin with the time. A command that reports on the present has no need of it.
    is_stamped: bool,
    palette: Palette,
    table: Table,
    pending: String,
}

#[derive(Clone, Copy)]
pub struct Palette(bool);

impl Palette {
    fn wrap(self, code: u8, text: &str) -> String {
        if self.0 { format!("\x1b[{code}m{text}\x1b[0m") } else { text.to_owned() }
    }

    pub fn dim(self, text: &str) -> String {
        self.wrap(2, text)
    }

    pub fn by_status(self, status: Option<Status>, text: &str) -> String {
        match status {
            Some(Status::Failed | Status::Timeout) => self.wrap(31, text),
            Some(Status::Successful) => self.wrap(32, text),
            Some(Status::Pending) => self.wrap(33, text),
            _ => text.to_owned(),
        }
    }
}

impl Printer {
    pub fn new(format: Option<Format>, is_stamped: bool) -> Self {
        let is_terminal = io::stdout().is_terminal();
        let is_capable = is_terminal && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let palette = Palette(is_capable && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()));
        let format = format.unwrap_or(if is_terminal { Format::Events } else { Format::Json });
        Self { format, is_stamped, palette, table: Table::new(is_capable, palette), pending: String::new() }
    }

    /// Adds a record as the journal holds it.
    pub fn add_json(&mut self, body: &str) {
        if self.format == Format::Json {
            // JSON allows some control characters unescaped that a terminal acts on.
            self.add_text(body);
        } else if let Ok(record) = serde_json::from_str(body) {
            self.add(&record);
        }
    }

    pub fn add(&mut self, record: &Record) {
        match self.format {
            Format::Json => self.add_text(&serde_json::to_string(record).unwrap_or_default()),
            Format::Table if self.table.add(record) => {}
            Format::Events | Format::Table => self.add_event(record),
        }
    }

    pub fn add_text(&mut self, text: &str) {
        self.pending.push_str(&printable(text));
        self.pending.push('\n');
    }

    fn add_event(&mut self, record: &Record) {
        let sentence = self.palette.by_status(record.result.or(record.status), &printable(&line::sentence(record)));
        let namespace = printable(&record.namespace);
        let _ = match (self.is_stamped, namespace.is_empty()) {
            (true, _) => {
                writeln!(self.pending, "{} {sentence}", self.palette.dim(format!("{} {namespace}", record.timestamp).trim_end()))
            }
            (false, true) => writeln!(self.pending, "{sentence}"),
            (false, false) => writeln!(self.pending, "{sentence} {}", self.palette.dim(&format!("[{namespace}]"))),
        };
        for particular in line::particulars(record) {
            let _ = writeln!(self.pending, "    {}", self.palette.dim(&printable(&particular)));
        }
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.write(false)
    }

    pub fn finish(&mut self) -> io::Result<()> {
        self.write(true)
    }

    fn write(&mut self, is_last: bool) -> io::Result<()> {
        if self.format == Format::Table {
            self.pending = self.table.draw(&self.pending, is_last);
        }
        let mut stdout = io::stdout().lock();
        // Whole lines that fit a pipe's atomic write, so that a kill leaves no half line behind.
        let mut rest = self.pending.as_bytes();
        let mut result = Ok(());
        while !rest.is_empty() && result.is_ok() {
            let window = &rest[..rest.len().min(4096)];
            let end = memchr::memrchr(b'\n', window).or_else(|| memchr::memchr(b'\n', rest)).map_or(rest.len(), |at| at + 1);
            (result, rest) = (stdout.write_all(&rest[..end]), &rest[end..]);
        }
        self.pending.clear();
        result.and_then(|()| stdout.flush())
    }
}
