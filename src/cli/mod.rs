//! The commands. They only wire the other modules together.

mod check;
mod daemon;
mod demo;
mod explain;
mod flags;
mod pipeline;
mod replay;
mod run;
mod ui;
mod wait;

use std::{ffi::OsString, io::IsTerminal, path::Path, process::ExitCode};

use clap::{CommandFactory, Parser, Subcommand};
use tokio::signal::unix::{SignalKind, signal};
use tracing_subscriber::{filter::Targets, prelude::*};

/// Says what changed in a Kubernetes object's status, what set it off, and why each StatefulSet pod was deleted.
#[derive(Parser)]
#[command(name = "kubewhy", version)]
pub struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Watch a cluster and report what changes
    Run(run::Run),
    /// Play a recording of a real cluster, then serve its metrics and timeline
    Demo(demo::Demo),
    /// Play watch events, as from `kubectl get -w --output-watch-events -o json`
    Replay(replay::Replay),
    /// Judge objects in YAML or JSON files
    Check(check::Check),
    /// Follow objects until they settle
    Wait(wait::Wait),
    /// Tell an object's history, also after it is gone
    Explain(explain::Explain),
    /// Show the history as a timeline in the browser
    Ui(ui::Ui),
    /// Print a shell's completion script
    Completions { shell: clap_complete::Shell },
}

/// Installed as a kubectl plugin, the program is `explain`.
fn arguments() -> Vec<OsString> {
    let mut arguments: Vec<OsString> = std::env::args_os().collect();
    if arguments.first().and_then(|path| Path::new(path).file_name()).is_some_and(|name| name == "kubectl-why") {
        arguments.insert(1, "explain".into());
    }
    arguments
}

pub fn main() -> ExitCode {
    let Cli { command } = Cli::parse_from(arguments());
    let diagnostics = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_target(false);
    let own_only = Targets::new().with_target("kubewhy", tracing::Level::INFO);
    match std::io::stderr().is_terminal() {
        true => tracing_subscriber::registry().with(diagnostics.without_time()).with(own_only).init(),
        false => tracing_subscriber::registry().with(diagnostics).with(own_only).init(),
    }
    // It fails only if a provider is installed already.
    #[expect(
        deprecated,
        reason = "ring lacks post-quantum key exchange, but it is what kube uses, and it needs only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();

    let result =
        tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(anyhow::Error::from).and_then(|runtime| {
            let result = runtime.block_on(command.execute());
            runtime.shutdown_background();
            result
        });
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        format!("{error:#}").lines().for_each(|line| eprintln!("kubewhy: {}", crate::model::printable(line)));
        ExitCode::from(2)
    })
}

impl Command {
    async fn execute(self) -> anyhow::Result<ExitCode> {
        match self {
            Self::Check(check) => return check.execute(),
            Self::Wait(wait) => return wait.execute().await,
            Self::Explain(explain) => return explain.execute().await,
            Self::Run(run) => run.execute().await?,
            Self::Demo(demo) => demo.execute().await?,
            Self::Replay(replay) => replay.execute().await?,
            Self::Ui(ui) => ui.execute().await?,
            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "kubewhy", &mut script);
                std::io::Write::write_all(&mut std::io::stdout(), &script)?;
            }
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Resolves on SIGTERM or Ctrl-C. Both are caught from the moment of this call.
fn interruption() -> std::io::Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
