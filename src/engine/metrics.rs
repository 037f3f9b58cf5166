//! The series that the engine keeps. They are journaled with the records that they count, and bounded in number.

use std::time::Duration;

use super::table::Table;
use crate::model::{Key, Map, Metric, MetricType, Series, Set, Text, Time};

pub const MAX_SERIES: usize = 50_000;
/// Distinct reasons, or condition types, for one kind.
const MAX_WORDS: usize = 200;
const MAX_LABEL_BYTES: usize = 253;
const OTHER: &str = "Other";
/// A counter that has not moved for this long is dropped.
const IDLE_LIFETIME: Duration = Duration::from_hours(24);

#[derive(Default)]
pub struct Metrics {
    pub series: Table<Series>,
    counts: Map<Metric, usize>,
    words: Map<Text, Set<Text>>,
}

impl Metrics {
    /// The key of the series with these label values, or of the one that takes the overflow.
    pub fn key(&mut self, metric: Metric, values: &[&str]) -> String {
        let mut join = |overflows: bool| {
            let mut key = String::with_capacity(160) + metric.name();
            for (label, value) in metric.labels().iter().zip(values) {
                let is_allowed = match *label {
                    "from" | "to" | "status" | "result" | "planned" => true,
                    _ if value.len() > MAX_LABEL_BYTES || value.contains(char::is_control) => false,
                    "group" | "kind" => true,
                    _ if overflows => false,
                    "reason" | "condition" => metric.labels()[0] != "group" || admit_word(&mut self.words, values[1], value),
                    _ => true,
                };
                key.push(Metric::SEPARATOR);
                key.push_str(if is_allowed { value } else { OTHER });
            }
            key
        };
        let key = join(false);
        let is_full = self.counts.get(&metric).is_some_and(|count| *count >= MAX_SERIES);
        if is_full && !self.series.contains(&key) { join(true) } else { key }
    }

    pub fn entry(&mut self, metric: Metric, key: &str) -> &mut Series {
        self.series.get_or_insert(key, || {
            *self.counts.entry(metric).or_default() += 1;
            Series::default()
        })
    }

    pub fn remove(&mut self, metric: Metric, key: &str) {
        if self.series.remove(key).is_some() {
            self.counts.entry(metric).and_modify(|count| *count = count.saturating_sub(1));
        }
    }

    pub fn add(&mut self, metric: Metric, values: &[&str], amount: f64, now: Time) {
        let key = self.key(metric, values);
        let series = self.entry(metric, &key);
        series.value += amount;
        match metric.r#type() {
            MetricType::Gauge if series.value <= 0. => return self.remove(metric, &key),
            MetricType::Gauge => return,
            MetricType::Counter => {}
            MetricType::Histogram => {
                series.buckets.resize(Metric::BUCKETS.len() + 1, 0);
                series.buckets[Metric::BUCKETS.partition_point(|bound| *bound < amount)] += 1;
            }
        }
        series.expires = Some(now + IDLE_LIFETIME);
    }

    pub fn expire(&mut self, is_over: impl Fn(&str, &Series) -> bool) {
        let over = self.series.keys_where(is_over);
        over.iter().for_each(|key| drop(self.series.remove(key)));
        if !over.is_empty() {
            self.recount();
        }
    }

    pub fn recount(&mut self) {
        (self.counts, self.words) = Default::default();
        for (metric, values) in self.series.iter().filter_map(|(key, _): (&Key, _)| Metric::split_key(key)) {
            *self.counts.entry(metric).or_default() += 1;
            let values: Vec<&str> = values.collect();
            for (label, value) in metric.labels().iter().zip(&values) {
                if matches!(*label, "reason" | "condition") && metric.labels()[0] == "group" {
                    admit_word(&mut self.words, values[1], value);
                }
            }
        }
    }
}

/// Sentences, and words with ids in them, would make a series for each occurrence.
fn admit_word(known: &mut Map<Text, Set<Text>>, kind: &str, word: &str) -> bool {
    if known.get(kind).is_some_and(|words| words.contains(word)) {
        return true;
    }
    let words = known.entry(kind.into()).or_default();
    let is_word = word.len() <= 80 && word.split(' ').count() <= 6 && word.bytes().filter(u8::is_ascii_digit).count() <= 4;
    is_word && words.len() < MAX_WORDS && words.insert(word.into())
}
