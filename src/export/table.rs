//! The `table` printer: one row for each object, redrawn in place at a terminal and printed once elsewhere.

use std::{cmp::Reverse, collections::BTreeMap};

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{line, printer::Palette};
use crate::model::{Action, Key, Record, RecordType, Status, Time, printable};

const HEADINGS: [&str; 5] = ["NAMESPACE", "OBJECT", "ACTION", "STATUS", "REASON"];
/// Beyond this many rows, those that changed longest ago make way, and failed ones last.
const MAX_ROWS: usize = 50_000;

struct Row {
    action: Action,
    status: Status,
    cause: String,
    changed: u64,
    uid: Key,
    since: Time,
}

pub struct Table {
    is_live: bool,
    palette: Palette,
    /// By namespace and object.
    rows: BTreeMap<(String, String), Row>,
    summaries: BTreeMap<Action, Record>,
    changes: u64,
    dropped: usize,
    lines_drawn: usize,
}

impl Table {
    pub fn new(is_live: bool, palette: Palette) -> Self {
        Self { is_live, palette, rows: BTreeMap::new(), summaries: BTreeMap::new(), changes: 0, dropped: 0, lines_drawn: 0 }
    }

    /// False for a record that has no place in the table, and goes above it.
    pub fn add(&mut self, record: &Record) -> bool {
        self.changes += 1;
        let key = (printable(&record.namespace).into_owned(), printable(&line::subject(record)).into_owned());
        let row = |action, status| Row {
            action,
            status,
            cause: printable(&line::cause(record)).into_owned(),
            changed: self.changes,
            uid: record.uid.clone(),
            since: record.timestamp,
        };
        let is_deleting = self
            .rows
            .get(&key)
            .is_some_and(|row| row.action != Action::Wait && row.action != Action::Apply && row.status != Status::Successful);
        match (record.r#type, record.status) {
            (RecordType::Status, _) if is_deleting && record.previous != Some(Status::None) => {}
            // A pod's reason is decided a moment after it went, when its successor may have the row.
            (RecordType::Delete, _)
                if self.rows.get(&key).is_some_and(|row| row.since > record.timestamp && row.uid != record.uid) => {}
            (RecordType::Status | RecordType::Delete, Some(status)) => {
                drop(self.rows.insert(key, row(record.action.unwrap_or(Action::Wait), status)))
            }
            (RecordType::Apply, _) => {
                self.rows.entry(key).or_insert(row(Action::Apply, Status::Successful));
            }
            (RecordType::Summary, _) => self.add_summary(record),
            _ => return false,
        }
        if self.rows.len() > MAX_ROWS {
            self.make_room();
        }
        true
    }

    fn make_room(&mut self) {
        let worth = |row: &Row| (row.status.is_bad(), row.changed);
        let mut worths: Vec<_> = self.rows.values().map(worth).collect();
        let least = *worths.select_nth_unstable(MAX_ROWS / 10).1;
        self.rows.retain(|_, row| worth(row) >= least);
        self.dropped += worths.len() - self.rows.len();
    }

    fn add_summary(&mut self, record: &Record) {
        let blank = Record { r#type: RecordType::Summary, action: record.action, ..Record::default() };
        let total = self.summaries.entry(record.action.unwrap_or(Action::Wait)).or_insert(blank);
        let sums = [
            &mut total.count,
            &mut total.successful,
            &mut total.skipped,
            &mut total.failed,
            &mut total.timeout,
            &mut total.pending,
        ];
        for (sum, count) in
            sums.into_iter().zip([record.count, record.successful, record.skipped, record.failed, record.timeout, record.pending])
        {
            *sum = count.map(|count| count + sum.unwrap_or_default()).or(*sum);
        }
    }

    /// What to write so that `above` scrolls away and the table stands under it.
    pub fn draw(&mut self, above: &str, is_last: bool) -> String {
        let mut screen = if self.lines_drawn > 0 { format!("\x1b[{}F\x1b[J{above}", self.lines_drawn) } else { above.to_owned() };
        if !self.is_live && !is_last {
            return screen;
        }
        let size = terminal_size::terminal_size_of(std::io::stdout()).filter(|_| self.is_live);
        let (width, height) =
            size.map_or((usize::MAX, usize::MAX), |(width, height)| (usize::from(width.0), usize::from(height.0)));
        let mut rows: Vec<_> = self.rows.iter().collect();
        // The cursor cannot go back up beyond the screen. What needs attention stays in sight.
        let room = if is_last { usize::MAX } else { height.saturating_sub(self.summaries.len() + 3).max(1) };
        if rows.len() > room {
            rows.select_nth_unstable_by_key(room, |(_, row)| Reverse((row.status, row.changed)));
            rows.truncate(room);
            rows.sort_by_key(|(key, _)| *key);
        }
        let cells = |((namespace, object), row): &(&'_ (String, String), &'_ Row)| {
            [namespace.clone(), object.clone(), row.action.to_string(), row.status.to_string(), row.cause.clone()]
        };
        let grid: Vec<[String; 5]> = std::iter::once(HEADINGS.map(String::from)).chain(rows.iter().map(cells)).collect();
        let widths = column_widths(&grid, width);
        let mut lines = Vec::new();
        for (cells, status) in grid.iter().zip(std::iter::once(None).chain(rows.iter().map(|(_, row)| Some(row.status)))) {
            // An object's name says more than its API group.
            let without_group =
                cells[1].split_once('/').map(|(kind, name)| format!("{}/{name}", kind.split('.').next().unwrap_or_default()));
            let object = without_group.as_ref().filter(|_| cells[1].width() > widths[1]).unwrap_or(&cells[1]);
            let cells = [&cells[0], object, &cells[2], &cells[3], &cells[4]];
            let fitted = cells.iter().zip(widths).filter(|(_, width)| *width > 0).map(|(cell, width)| fit(cell, width));
            let text = fit(&fitted.collect::<Vec<_>>().join("  "), width.min(widths.iter().sum::<usize>() + 8));
            lines.push(self.palette.by_status(status, text.trim_end()));
        }
        let hidden = self.dropped + self.rows.len() - rows.len();
        let footer =
            (hidden > 0).then(|| format!("and {hidden} more")).into_iter().chain(self.summaries.values().map(line::sentence));
        lines.extend(footer.map(|text| if is_last || text.width() <= width { text } else { fit(&text, width) }));
        self.lines_drawn = if self.is_live { lines.len() } else { 0 };
        screen.extend(lines.iter().flat_map(|text| [text, "\n"]));
        screen
    }
}

/// The status always shows whole. The reason gives way first, then the names.
fn column_widths(grid: &[[String; 5]], total: usize) -> [usize; 5] {
    let mut widths: [usize; 5] =
        std::array::from_fn(|column| grid.iter().map(|cells| cells[column].width()).max().unwrap_or_default());
    for (column, least) in [(4, 24), (1, 40), (0, 9), (2, 0), (1, 28), (4, 0), (0, 0), (1, 1)] {
        let used: usize = widths.iter().filter(|width| **width > 0).map(|width| width + 2).sum();
        let excess = used.saturating_sub(2).saturating_sub(total);
        let is_all_or_nothing = least == 0 && excess > 0;
        widths[column] = if is_all_or_nothing { 0 } else { widths[column].saturating_sub(excess).max(least.min(widths[column])) };
    }
    widths
}

/// Pads or cuts `text` to exactly `width` columns.
fn fit(text: &str, width: usize) -> String {
    let mut fitted = text.to_owned();
    if text.width() > width {
        let within = text.chars().scan(0, |used, character| {
            *used += character.width().unwrap_or_default();
            (*used < width).then_some(character)
        });
        fitted = within.chain(['…']).collect();
    }
    let padding = width.saturating_sub(fitted.width());
    fitted + &" ".repeat(padding)
}
