//! Reads the English in condition types, reasons and phases.

use crate::model::Text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tone {
    Neutral,
    Good,
    /// A good word, negated: `NotReady`, `Unavailable`. That may be a fault, or just early.
    Lacking,
    Busy,
    Paused,
    Bad,
}

impl Tone {
    pub fn is_unsettled(self) -> bool {
        self > Self::Good
    }
}

/// What it means for a condition of some type to be True.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polarity {
    Positive,
    Negative,
    /// Work is going on.
    Activity,
    Pause,
    /// Informative only, or not understood.
    Neutral,
}

/// The lower-case words of an identifier or sentence: `TLSNotReady` is `tls`, `not`, `ready`.
pub fn words(text: &str) -> impl Iterator<Item = Text> {
    let mut rest = text;
    std::iter::from_fn(move || {
        rest = rest.trim_start_matches(|character: char| !character.is_ascii_alphabetic());
        let bytes = rest.as_bytes();
        let starts_word = |at: usize| {
            let follows_acronym = bytes.get(at + 1).is_some_and(u8::is_ascii_lowercase);
            bytes[at].is_ascii_uppercase() && (bytes[at - 1].is_ascii_lowercase() || follows_acronym)
        };
        let end = (1..bytes.len()).find(|at| !bytes[*at].is_ascii_alphabetic() || starts_word(*at)).unwrap_or(bytes.len());
        let (word, after) = rest.split_at(end);
        rest = after;
        let mut word = Text::from(word);
        word.make_ascii_lowercase();
        (!word.is_empty()).then_some(word)
    })
}

/// Words that say outright that something went wrong.
#[rustfmt::skip]
fn is_failure_word(word: &str) -> bool {
    matches!(word,
        "fail" | "fails" | "failed" | "failing" | "failure" | "failures" | "error" | "errors" | "errored" | "erroring" | "err"
        | "exception" | "fatal" | "invalid" | "degraded" | "stalled" | "terminal" | "unrecoverable" | "irrecoverable" | "crash"
        | "crashed" | "crashing" | "crashloop" | "broken" | "faulted" | "rejected" | "denied" | "forbidden" | "unauthorized"
        | "unauthenticated" | "refused" | "abort" | "aborted" | "unable" | "cannot" | "exceeded" | "timeout" | "timedout" | "timed"
        | "misconfigured" | "malformed" | "corrupt" | "corrupted" | "unsuccessful")
}

#[rustfmt::skip]
fn word_tone(word: &str) -> Tone {
    match word {
        _ if is_failure_word(word) => Tone::Bad,
        "unhealthy" | "expired" | "conflict" | "conflicted" | "conflicting" | "mismatch" | "unsupported" | "incompatible" | "bad"
        | "unschedulable" | "unreachable" | "unsatisfiable" | "unresolvable" | "backoff" | "lost" | "red" | "critical" | "missing"
        | "insufficient" | "violation" | "violations" | "violated" | "stuck" | "offline" | "disconnected" | "illegal" | "exhausted"
        | "duplicate" | "dead" | "killed" | "misplaced" | "warning" | "problem" | "problems" | "inaccessible" | "revoked" | "wrong"
        | "incorrect" | "impaired" | "inoperable" | "outage" | "deadlock" | "pressure" | "warn" | "orphaned" | "noncompliant"
        | "fallback" | "dangling" | "unexpectedly" => Tone::Bad,

        "paused" | "pause" | "suspended" | "hibernated" | "hibernation" | "hibernating" | "stopped" | "halted" | "skipped"
        | "sleeping" | "canceled" | "cancelled" | "unmanaged" => Tone::Paused,

        "progress" | "inprogress" | "wait" | "init" | "initial" | "new" | "queued" | "enqueued" | "submitted" | "requested" | "yet"
        | "yellow" | "unscheduled" | "unpaused" | "outdated" | "needed" | "rerun" | "underway" => Tone::Busy,

        "unready" | "unavailable" | "unsynced" | "unbound" | "incomplete" | "inactive" | "unknown" | "partially" | "partial"
        | "unresolved" | "uninitialized" | "unfulfilled" => Tone::Lacking,

        "ready" | "healthy" | "succeeded" | "success" | "successful" | "successfully" | "available" | "active" | "running"
        | "complete" | "completed" | "bound" | "established" | "deployed" | "synced" | "sync" | "synchronized" | "provisioned"
        | "created" | "applied" | "accepted" | "admitted" | "ok" | "online" | "green" | "valid" | "validated" | "installed"
        | "reconciled" | "done" | "finished" | "issued" | "stable" | "connected" | "approved" | "programmed" | "resolved"
        | "attached" | "passed" | "normal" | "published" | "configured" | "operational" | "serving" | "listening" | "replicating"
        | "streaming" | "initialized" | "fulfilled" | "satisfied" | "latest" | "uptodate" | "reachable" | "alive" | "live"
        | "working" | "verified" | "registered" | "exists" | "existing" | "passing" | "compliant" => Tone::Good,

        // Nouns that only look like work in progress.
        "string" | "nothing" | "something" | "during" | "using" | "being" | "setting" | "binding" | "mapping" | "logging"
        | "monitoring" | "tracing" | "routing" | "networking" | "peering" | "billing" | "alerting" | "messaging" | "eventing"
        | "autoscaling" | "archiving" | "signing" | "sharding" | "caching" | "matching" | "balancing" | "following" | "spring"
        | "ping" | "ring" | "thing" | "staging" | "underlying" | "backing" | "remaining" | "forwarding" => Tone::Neutral,
        _ if word.ends_with("ing") => Tone::Busy,
        _ => Tone::Neutral,
    }
}

fn is_negation(word: &str) -> bool {
    matches!(word, "not" | "no" | "non" | "without" | "never" | "out")
}

/// The gravest tone among the words of a reason, phase or message.
pub fn tone(text: &str) -> Tone {
    let (mut gravest, mut previous, mut negated) = (Tone::Neutral, Text::default(), false);
    for word in words(text) {
        let tone = match (word_tone(&word), previous.as_str(), word.as_str()) {
            // `WaitingForMissingSecret` is a wait, whatever it waits for.
            (_, "", "waiting" | "awaiting" | "wait") => return Tone::Busy,
            (_, "to", "date") if !negated => Tone::Good,
            (_, "not", "found" | "exist" | "allowed" | "permitted" | "supported" | "valid" | "authorized" | "accepted")
            | (_, "could" | "can", "not")
            | (_, "no", "matching" | "such")
            | (_, "non", "compliant")
            | (_, "already", "exists")
            | (_, "back", "off") => Tone::Bad,
            // As in "no key could decrypt it".
            (_, _, "could") if negated => Tone::Bad,
            (_, "apply", "changes") => Tone::Busy,
            (Tone::Bad | Tone::Paused | Tone::Busy, "no" | "without" | "not", _) if word != "yet" => Tone::Neutral,
            (Tone::Good, ..) | (_, "to", "date") if negated => Tone::Lacking,
            (tone, ..) => tone,
        };
        negated |= is_negation(&word) && word != "without";
        (gravest, previous) = (gravest.max(tone), word);
    }
    gravest
}

/// Whether `text` says outright that something went wrong, rather than only that something is amiss.
pub fn tells_of_failure(text: &str) -> bool {
    tone(text) == Tone::Bad && words(text).any(|word| is_failure_word(&word))
}

/// A condition's type without the prefix that some operators give it: `ACK.Terminal`, `example.com/app-ready`.
pub fn bare_type(condition_type: &str) -> &str {
    condition_type.rsplit(['/', '.']).next().unwrap_or_default()
}

pub fn polarity(condition_type: &str) -> Polarity {
    let name = bare_type(condition_type);
    let (first, last) = words(name).fold((None, Text::default()), |(first, _), word| (first.or(Some(word.clone())), word));
    match (first.as_deref(), last.as_str(), tone(name)) {
        // Warnings leave an object working, and these tell what it could do, not how it is.
        (_, "warning" | "warnings" | "upgradeable" | "allowed" | "enabled", _) | (Some("last" | "deprecated"), ..) => {
            Polarity::Neutral
        }
        (Some("no"), ..) if words(name).any(|word| word_tone(&word) == Tone::Bad) => Polarity::Positive,
        (_, _, Tone::Bad) => Polarity::Negative,
        (_, _, Tone::Paused) => Polarity::Pause,
        (_, "unknown", _) => Polarity::Neutral,
        (_, _, Tone::Lacking) => Polarity::Negative,
        (_, last, _) if word_tone(last) == Tone::Good => Polarity::Positive,
        (_, _, Tone::Busy) => Polarity::Activity,
        (_, _, Tone::Good) => Polarity::Positive,
        (_, last, _)
            if last.ends_with("ed")
                && !matches!(last, "limited" | "drifted" | "disabled" | "deleted" | "detected" | "required" | "blocked") =>
        {
            Polarity::Positive
        }
        _ => Polarity::Neutral,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn identifiers_split_into_words() {
        assert_eq!(words("TLSNotReady, DEPLOYED_OK über").collect::<Vec<_>>(), ["tls", "not", "ready", "deployed", "ok", "ber"]);
    }

    #[test]
    fn tones() {
        for (expected, texts) in [
            (Tone::Bad, &["RetryingAfterFailure", "SecretNotFound", "could not connect", "ImagePullBackOff"][..]),
            (Tone::Busy, &["WaitingForMissingSecret", "ScalingUp", "NotReadyInProgress", "not yet issued"]),
            (Tone::Lacking, &["DependencyNotReady", "Unavailable", "OutOfSync", "NotUpToDate"]),
            (Tone::Good, &["UpToDate", "Cluster in healthy state", "completed without errors"]),
            (Tone::Paused, &["ReconcilePaused"]),
            (Tone::Neutral, &["NoConflicts", "AsExpected", ""]),
        ] {
            texts.iter().for_each(|text| assert_eq!(tone(text), expected, "{text}"));
        }
    }

    #[test]
    fn polarities() {
        for (expected, types) in [
            (
                Polarity::Positive,
                &["Ready", "example.com/app-ready", "ResolvedRefs", "NoErrors", "ScalingActive", "Launched"][..],
            ),
            (Polarity::Negative, &["Degraded", "FailedScale", "NotReady", "DiskPressure", "ACK.Terminal"]),
            (Polarity::Activity, &["Reconciling", "UpgradeInProgress", "Issuing"]),
            (Polarity::Pause, &["Suspended"]),
            (Polarity::Neutral, &["Upgradeable", "Warning", "LastBackupSucceeded", "Example"]),
        ] {
            types.iter().for_each(|name| assert_eq!(polarity(name), expected, "{name}"));
        }
    }
}
