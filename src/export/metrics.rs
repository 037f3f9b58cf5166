//! The Prometheus exposition: the engine's series as the journal holds them, and the daemon's own health.

use prometheus::{
    TextEncoder,
    core::Collector,
    proto::{self, LabelPair, MetricFamily},
};

use super::election::Leadership;
use crate::{
    journal::Progress,
    model::{Metric, MetricType, Series, WatchState, Watches},
};

/// Encodes each family once it is complete, so that only one is held at a time.
#[derive(Default)]
struct Exposition {
    text: String,
    family: Option<(Metric, Vec<proto::Metric>)>,
}

impl Exposition {
    fn add<'a>(&mut self, metric: Metric, values: impl IntoIterator<Item = &'a str>, series: &'a Series) {
        if self.family.as_ref().is_some_and(|family| family.0 != metric) {
            self.close_family();
        }
        let routing = series.routing.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        let labels = metric.labels().iter().copied().zip(values).chain(routing).map(|(name, value)| {
            let mut pair = LabelPair::default();
            pair.set_name(name.into());
            pair.set_value(value.into());
            pair
        });
        let mut sample = proto::Metric::from_label(labels.collect());
        match metric.r#type() {
            MetricType::Counter => sample.set_counter(with(|counter: &mut proto::Counter| counter.set_value(series.value))),
            MetricType::Gauge => sample.set_gauge(with(|gauge: &mut proto::Gauge| gauge.set_value(series.value))),
            MetricType::Histogram => sample.set_histogram(histogram(series)),
        }
        self.family.get_or_insert((metric, Vec::new())).1.push(sample);
    }

    fn set(&mut self, metric: Metric, values: &[&str], value: f64) {
        self.add(metric, values.iter().copied(), &Series { value, ..Series::default() });
    }

    fn close_family(&mut self) {
        let Some((metric, samples)) = self.family.take() else { return };
        self.encode(&[with(|family: &mut MetricFamily| {
            family.set_name(metric.name().into());
            family.set_help(metric.help().into());
            family.set_field_type(match metric.r#type() {
                MetricType::Counter => proto::MetricType::COUNTER,
                MetricType::Gauge => proto::MetricType::GAUGE,
                MetricType::Histogram => proto::MetricType::HISTOGRAM,
            });
            family.set_metric(samples);
        })]);
    }

    fn encode(&mut self, families: &[MetricFamily]) {
        // It refuses only a family with no name or no samples.
        let _ = TextEncoder::new().encode_utf8(families, &mut self.text);
    }
}

fn with<T: Default>(fill: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    fill(&mut value);
    value
}

fn histogram(series: &Series) -> proto::Histogram {
    let buckets = Metric::BUCKETS.iter().zip(&series.buckets).scan(0, |so_far, (bound, count)| {
        *so_far += count;
        Some(with(|bucket: &mut proto::Bucket| {
            bucket.set_upper_bound(*bound);
            bucket.set_cumulative_count(*so_far);
        }))
    });
    with(|histogram: &mut proto::Histogram| {
        histogram.set_bucket(buckets.collect());
        histogram.set_sample_count(series.buckets.iter().sum());
        histogram.set_sample_sum(series.value);
    })
}

pub fn render(progress: &Progress, watches: &Watches, leadership: &Leadership) -> String {
    let mut exposition = Exposition::default();
    for (key, series) in progress.series() {
        if let Some((metric, values)) = Metric::split_key(&key) {
            exposition.add(metric, values, &series);
        }
    }

    let watches: Vec<_> = watches.lock().values().cloned().collect();
    for watch in &watches {
        exposition.set(Metric::WatchState, &[&watch.group, &watch.kind, &watch.namespace, &format!("{:?}", watch.state)], 1.);
    }
    // A kind that cannot be read at all is not also stale.
    for watch in
        watches.iter().filter(|watch| matches!(watch.state, WatchState::Listing | WatchState::Watching | WatchState::Retrying))
    {
        exposition.set(Metric::WatchContact, &[&watch.group, &watch.kind, &watch.namespace], watch.contact.seconds());
    }
    let cursors = || progress.cursors.iter().map(|cursor| (cursor.sink.name(), cursor));
    cursors().for_each(|(sink, cursor)| exposition.set(Metric::SinkBacklog, &[sink], progress.backlog(cursor) as f64));
    cursors().for_each(|(sink, cursor)| exposition.set(Metric::SinkDelivered, &[sink], cursor.values()[1] as f64));
    for (sink, cursor) in cursors() {
        let [.., rejected, expired] = cursor.values();
        exposition.set(Metric::SinkDropped, &[sink, "Rejected"], rejected as f64);
        exposition.set(Metric::SinkDropped, &[sink, "Retention"], expired as f64);
    }
    let condition = progress.condition.borrow().clone();
    exposition.set(Metric::JournalSize, &[], condition.bytes as f64);
    condition.oldest.iter().for_each(|oldest| exposition.set(Metric::JournalOldest, &[], oldest.seconds()));
    exposition.set(Metric::JournalWritable, &[], condition.problem.is_none().into());
    exposition.set(Metric::Leader, &[], leadership.is_held().into());
    exposition.set(Metric::BuildInfo, &[env!("CARGO_PKG_VERSION")], 1.);
    exposition.close_family();
    #[cfg(target_os = "linux")]
    exposition.encode(&prometheus::process_collector::ProcessCollector::for_self().collect());
    exposition.text
}
