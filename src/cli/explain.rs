//! `kubewhy explain`

use std::{process::ExitCode, time::Duration};

use anyhow::Context;
use tokio::net::TcpListener;

use super::{
    daemon::{History, Whereabouts},
    flags::{Output, kind_and_name},
};
use crate::{
    clock,
    config::{self, KindSpec},
    export::{
        history::{self, Page, Query},
        printer::{Format, Printer},
    },
    journal::Reader,
    model::{Resource, Text, Time, printable},
    server,
};

#[derive(clap::Args)]
pub struct Explain {
    /// The object. Without one, what failed or was deleted lately
    #[arg(value_name = "KIND/NAME", num_args = 0..=2)]
    object: Vec<String>,
    /// [default: for an object, that of the kubeconfig context; otherwise all]
    #[arg(short, long, value_parser = config::parse_namespace)]
    namespace: Option<Text>,
    /// How far back to look, as in 2h, or a time such as 2027-01-02T03:00:00Z
    #[arg(long, value_parser = since)]
    since: Option<Time>,
    /// The most records to show
    #[arg(long, default_value_t = history::DEFAULT_LIMIT)]
    limit: usize,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    whereabouts: Whereabouts,
}

fn since(text: &str) -> Result<Time, String> {
    Time::parse(text).map_or_else(|| config::parse_duration(text).map(|duration| clock::now() - duration), Ok)
}

impl Explain {
    pub async fn execute(self) -> anyhow::Result<ExitCode> {
        let (kind, name) = match self.object.join("/") {
            text if text.contains('/') => {
                kind_and_name(&text).map(|(kind, name)| (kind.to_string(), name.into())).map_err(anyhow::Error::msg)?
            }
            // A word alone is a kind if it can be told to be one, and else a name.
            word if word.parse().is_ok_and(|kind: KindSpec| Resource::builtins().any(|builtin| kind.matches(&builtin))) => {
                (word, String::new())
            }
            name => (String::new(), name),
        };
        let (history, context_namespace) = self.whereabouts.find().await?;
        let namespace = self.namespace.map(String::from).or(context_namespace.filter(|_| !name.is_empty())).unwrap_or_default();
        let query = Query { kind, namespace, name, since: self.since, limit: Some(self.limit), ..Query::default() };
        query.check().map_err(anyhow::Error::msg)?;
        let page = match history {
            History::Directory(directory) => history::search(&Reader::open(&directory)?, &query)?,
            History::Daemon(daemon) => {
                let listener = TcpListener::bind("127.0.0.1:0").await?;
                let url = format!("http://{}{}?{}", listener.local_addr()?, server::history::API, query.to_query_string());
                daemon.forward(listener).await?;
                fetch(&url).await.context("the daemon gave no history")?
            }
        };

        let mut printer = Printer::new(self.output.format, true);
        let is_unknown = page.items.is_empty() && !query.name.is_empty();
        if is_unknown || printer.format == Format::Json {
            eprintln!("{}", printable(&page.answer));
        } else {
            printer.add_text(&page.answer);
            printer.add_text("");
        }
        if is_unknown {
            return Ok(ExitCode::FAILURE);
        }
        page.items.iter().for_each(|item| printer.add(&item.record));
        printer.finish()?;
        if page.next.is_some() {
            eprintln!("There are older records; raise --limit (up to {}), or use `kubewhy ui`.", history::MAX_LIMIT);
        }
        Ok(ExitCode::SUCCESS)
    }
}

async fn fetch(url: &str) -> anyhow::Result<Page> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).timeout(Duration::from_secs(30)).build()?;
    Ok(serde_json::from_slice(&client.get(url).send().await?.error_for_status()?.bytes().await?)?)
}
