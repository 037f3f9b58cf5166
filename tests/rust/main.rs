//! Tests that need no cluster. They are one program, so that they link once.

mod commands;
mod deletions;
mod docs;
mod formats;
mod growth;
mod history;
mod journal;
mod operators;
mod privacy;
mod properties;
mod recordings;
mod rollouts;
mod statuses;
mod support;
mod verdicts;
