//! `kubewhy wait`

mod targets;

use std::{collections::BTreeMap, path::PathBuf, pin::pin, process::ExitCode, sync::Arc, time::Duration};

use anyhow::bail;
use tokio::time::Instant;

use self::targets::Targets;
use super::{
    check::{command_record, exit_code, unless_unread},
    flags::{self, ConfigFile, Connection},
};
use crate::{
    clock,
    config::{self, Selector},
    engine::{Engine, Options},
    export::printer::Printer,
    model::{Action, Key, Level, Output, Record, RecordType, Set, Status, Tally, Text, WatchState, Watches, human_duration},
    source::{Discovery, Pace, Source},
};

const REDRAW: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Goal {
    /// Successful, Skipped, Failed or Timeout
    Settled,
    /// Gone
    Delete,
}

#[derive(clap::Args)]
pub struct Wait {
    /// KIND/NAME, or a KIND for all of its objects
    #[arg(value_name = "KIND/NAME", required_unless_present = "filename")]
    objects: Vec<String>,
    /// Wait for the objects in this manifest. Repeatable
    #[arg(short, long, value_name = "FILE")]
    filename: Vec<PathBuf>,
    /// [default: that of the kubeconfig context]
    #[arg(short, long, value_parser = config::parse_namespace)]
    namespace: Option<Text>,
    /// Of a KIND, only the objects with these labels
    #[arg(short = 'l', long)]
    selector: Option<Selector>,
    /// When to give up
    #[arg(long, default_value = "10m", value_parser = config::parse_duration)]
    timeout: Duration,
    /// What to wait for
    #[arg(long = "for", default_value = "settled", ignore_case = true)]
    goal: Goal,
    #[command(flatten)]
    config: ConfigFile,
    #[command(flatten)]
    output: flags::Output,
    #[command(flatten)]
    connection: Connection,
}

/// What is known of the objects that are waited for.
struct Watchlist {
    targets: Targets,
    goal: Goal,
    /// The latest word on each, by its target and name.
    latest: BTreeMap<(usize, Text), Record>,
    /// Their UIDs, and those of all that they own.
    family: Set<Key>,
    printer: Printer,
}

impl Watchlist {
    /// Prints what is new, and says whether the wait is over.
    fn update(&mut self, engine: &Engine, records: &mut Vec<Record>) -> bool {
        // What is to go is what was there at first, not a successor that takes its name.
        let is_closed = self.goal == Goal::Delete && !self.latest.is_empty();
        let existing = engine.survey(|id| {
            self.targets.covering(&id.kind.group, &id.kind.name, &id.namespace, &id.name).is_some()
                && (!is_closed || self.family.contains(&id.uid))
        });
        self.family.extend(existing.iter().map(|record| record.uid.clone()));
        engine.add_owned(&mut self.family);
        let is_news = |record: &Record| {
            matches!(record.r#type, RecordType::Status | RecordType::Apply | RecordType::Delete)
                && self.family.contains(&record.uid)
        };
        let mut told = Set::default();
        for record in records.drain(..).filter(is_news) {
            self.printer.add(&record);
            told.insert(record.uid);
        }
        let former = std::mem::take(&mut self.latest);
        for mut record in existing {
            let key = (
                self.targets.covering(&record.api_group, &record.kind, &record.namespace, &record.name).unwrap_or_default(),
                record.name.clone(),
            );
            if self.goal == Goal::Delete {
                record =
                    Record { r#type: RecordType::Delete, action: Some(Action::Delete), status: Some(Status::Pending), ..record };
            }
            if !former.contains_key(&key) && !told.contains(&record.uid) {
                self.printer.add(&record);
            }
            self.latest.insert(key, record);
        }
        // Objects of a whole kind may go, but one that was asked for by name has to be there.
        for (key, record) in former.iter().filter(|_| self.goal == Goal::Delete) {
            self.latest.entry(key.clone()).or_insert_with(|| Record { status: Some(Status::Successful), ..record.clone() });
        }
        for (index, target) in self.targets.all.iter().enumerate() {
            let key = (index, target.name.clone().unwrap_or_default());
            if self.latest.range((index, Text::default())..).next().is_none_or(|(found, _)| found.0 != index) {
                let record = target.absence(self.goal == Goal::Delete);
                if former.get(&key).is_none_or(|before| before.reason != record.reason) {
                    self.printer.add(&record);
                }
                self.latest.insert(key, record);
            }
        }
        self.latest.values().all(|record| record.status != Some(Status::Pending))
    }

    fn time_out(&mut self, timeout: Duration) {
        for record in self.latest.values_mut().filter(|record| record.status == Some(Status::Pending)) {
            let Record { timestamp, id, .. } = command_record(&format!("{} {}", record.object(), record.namespace));
            let detail = format!("gave up after {}. {}", human_duration(timeout), record.detail).trim_end().into();
            let (previous, status) = (record.status.filter(|_| record.r#type == RecordType::Status), Some(Status::Timeout));
            *record = Record { timestamp, id, level: Level::Warn, previous, status, detail, initial: false, ..record.clone() };
            self.printer.add(record);
        }
    }
}

impl Wait {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        let mut config = self.config.load()?;
        let wishes = targets::wishes(&self.objects, &self.filename, self.selector.is_some())?;
        let cluster = self.connection.connect().await?;
        let discovery = Discovery::run(&cluster).await?;
        let namespace = self.namespace.unwrap_or_else(|| cluster.client.default_namespace().into());
        let targets = targets::resolve(wishes, &discovery.served, &namespace)?;
        targets::configure(&mut config, &targets.all, &discovery.served, self.selector);

        let (config, watches) = (Arc::new(config), Watches::default());
        let mut engine = Engine::new(config.clone(), Options::default());
        let (mut inbox, _source) = Source::start(cluster, config, discovery, Vec::new(), watches.clone()).await;
        let action = if self.goal == Goal::Delete { Action::Delete } else { Action::Wait };
        let printer = Printer::new(self.output.format, false);
        let mut list = Watchlist { targets, goal: self.goal, latest: BTreeMap::new(), family: Set::default(), printer };
        list.printer.add(&Record::phase(action, Status::Started, command_record("started")));

        let (started, mut records, mut interruption) = (Instant::now(), Vec::new(), pin!(super::interruption()?));
        let mut is_first = true;
        loop {
            let next_look = Instant::now() + REDRAW;
            // Read before delivering: a list is in the inbox before its watch counts as ready.
            let (mut is_listed, mut has_news) = (false, false);
            let gather = async {
                while Instant::now() < next_look {
                    inbox.wait(next_look - Instant::now(), Pace::Brisk).await;
                    is_listed = watches.are_ready();
                    engine.advance(clock::now());
                    inbox.deliver(|stream, observation| {
                        has_news = true;
                        engine.observe(stream, observation);
                    });
                }
            };
            tokio::select! {
                () = gather => {}
                () = &mut interruption => break,
            }
            engine.take_outputs(|output| {
                if let Output::Record(record) = output {
                    records.push(record.clone());
                }
            });
            engine.take_batch();
            let is_target = |group: &str, kind: &str| list.targets.has_kind(group, kind);
            if let Some(watch) =
                watches.lock().values().find(|watch| watch.state == WatchState::Forbidden && is_target(&watch.group, &watch.kind))
            {
                bail!("{}", watch.problem);
            }
            let can_see =
                watches.lock().values().all(|watch| watch.state == WatchState::Watching || !is_target(&watch.group, &watch.kind));
            if is_listed && can_see && (is_first || has_news || !records.is_empty()) {
                is_first = false;
                if list.update(&engine, &mut records) {
                    break;
                }
            }
            // `--timeout 0s` looks once.
            if started.elapsed() >= if is_first { self.timeout.max(Duration::from_secs(30)) } else { self.timeout } {
                anyhow::ensure!(!is_first, "the cluster did not list the objects in time");
                list.time_out(self.timeout);
                break;
            }
            unless_unread(list.printer.flush())?;
        }

        let mut tally = Tally::default();
        list.latest.values().filter_map(|record| record.status).for_each(|status| tally.add(status));
        list.printer
            .add(&Record { result: tally.worst(), ..Record::phase(action, Status::Finished, command_record("finished")) });
        list.printer.add(&tally.summary(action, command_record("summary")));
        unless_unread(list.printer.finish())?;
        Ok(if is_first || tally.worst() == Some(Status::Pending) { ExitCode::FAILURE } else { exit_code(&tally) })
    }
}
