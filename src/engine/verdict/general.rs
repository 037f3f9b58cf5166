//! The rules for kinds that kubewhy has never heard of. They never look at the kind's name.

use super::{Condition, NO_STATUS, State, Verdict, View, conditions, fields, terminating};
use crate::engine::tree::Node;

/// How far below the status to look for parts that have a state of their own.
const MAX_DEPTH: usize = 3;

pub fn judge(view: View) -> Verdict {
    let verdict = suspended(view).unwrap_or_else(|| reported(view));
    if view.is_deleting() && !verdict.is_fault() && verdict.state != State::Skipped {
        return terminating();
    }
    // Where the controller itself is paused, it observes no generation.
    let is_paused = verdict.state == State::Skipped
        && (verdict.field.starts_with("spec") || verdict.field.ends_with("Reconciled]") || verdict.field.ends_with("Synced]"));
    // Controllers that sum up in Reconciled or Synced record a generation only once they have got through it.
    let is_failed_attempt = || {
        let is_of_the_attempt = ["Reconciled]", "Synced]", "Completed]"].iter().any(|end| verdict.field.ends_with(end));
        let has_failed = |name| Condition::with(view.status, name, false).is_some();
        verdict.is_fault() && (view.status_is_newer || view.is_deleting() || is_of_the_attempt || has_failed("Synced"))
    };
    view.unobserved_status().filter(|_| !is_paused && !is_failed_attempt()).unwrap_or(verdict)
}

pub fn suspended(view: View) -> Option<Verdict> {
    let name = ["suspend", "suspended", "paused", "pause"].into_iter().find(|name| view.spec.get(name).is_true())?;
    let reason = if name.starts_with("pause") { "Paused" } else { "Suspended" };
    (!view.is_deleting()).then(|| Verdict::new(State::Skipped, reason, format!("spec.{name}")))
}

fn reported(view: View) -> Verdict {
    let status = view.status;
    if status.is_empty() || (status.is_map() && status.fields().all(|(_, value)| value.is_empty())) {
        let (state, reason) = if view.has_status { (State::Pending, NO_STATUS) } else { (State::Successful, "Exists") };
        return Verdict::new(state, reason, "status");
    }
    if let Some(text) = status.str() {
        return Verdict::new(fields::state_of(text).unwrap_or(State::Successful), text, "status");
    }
    let verdict = part(status, "status", view.spec, view, 0).unwrap_or_else(|| match Condition::all(status).next() {
        // It has something to say, but not in words that we know. That is no ground for a page.
        Some(condition) => condition.verdict(State::Pending).patient(),
        None => Verdict::new(State::Successful, "Reported", "status"),
    });
    if verdict.detail.is_empty() && verdict.is_fault() { verdict.detail(fields::message(status)) } else { verdict }
}

/// The verdict on the status, or on a part of it, if anything in it tells.
fn part(holder: Node, path: &str, spec: Node, view: View, depth: usize) -> Option<Verdict> {
    let conditions = conditions::read(holder, path, view);
    // A thing that is ready is not merely running on its way to a result.
    let phase = fields::phase(holder, path).filter(|phase| !(phase.patient && conditions.is_vouched_for));
    let phase =
        phase.or_else(|| fields::placeholder(holder, path).filter(|_| !conditions.has_summary && conditions.stated.is_none()));
    let says = |verdict: &Option<Verdict>, state: State| verdict.as_ref().is_some_and(|verdict| verdict.state == state);
    let is_vouched_for = conditions.is_vouched_for || says(&phase, State::Successful);

    // Beside a good phase, a condition that is merely unmet is of some optional feature. Beside a busy one, it is just early.
    let is_overruled = |implied: &Verdict| match phase.as_ref().map(|phase| phase.state) {
        Some(State::Successful) => implied.state == State::Pending && !conditions.has_summary,
        Some(State::Pending) => implied.state == State::Error,
        _ => false,
    };
    let implied = conditions.implied.filter(|implied| !is_overruled(implied));
    let replicas = fields::replicas(spec, holder, path);
    let stated =
        conditions.stated.filter(|_| !(conditions.is_side_issue && (is_vouched_for || says(&replicas, State::Successful))));
    let error = fields::error(holder, path)
        .filter(|error| !is_vouched_for || (!conditions.is_vouched_for && error.field.contains(".failed")));
    let flag = fields::flag(holder, path).filter(|flag| !(flag.state == State::Error && says(&phase, State::Pending)));
    let own = gravest([stated, implied, phase, error, flag, replicas].into_iter().flatten());

    // What the whole says of itself outranks its parts, but for their health and their conditions, as in Gateway API.
    let is_summed_up = conditions.is_vouched_for && Condition::find(holder, "Ready").is_some();
    if depth == MAX_DEPTH || is_summed_up || own.as_ref().is_some_and(|own| own.state != State::Successful) {
        return own;
    }
    let parts = children(holder, path).filter(|(path, child)| {
        own.is_none() || child.get("conditions").exists() || child.get("health").exists() || path.ends_with(".health")
    });
    let parts: Vec<_> = parts.filter_map(|(path, child)| part(child, &path, Node::default(), view, depth + 1)).collect();
    // A part that cannot tell does not unsettle a whole that can.
    let parts = parts.into_iter().filter(|part| own.is_none() || part.reason != "Unknown").collect::<Vec<_>>();
    gravest(own.into_iter().chain(parts))
}

/// Of equally grave verdicts, the first.
fn gravest(verdicts: impl Iterator<Item = Verdict>) -> Option<Verdict> {
    // A pause explains why the rest is not there yet, but it does not excuse a fault.
    let gravity =
        |verdict: &Verdict| if verdict.state == State::Skipped { (State::Pending, true) } else { (verdict.state, false) };
    verdicts.reduce(|first, next| if gravity(&next) > gravity(&first) { next } else { first })
}

fn children<'a>(holder: Node<'a>, path: &'a str) -> impl Iterator<Item = (String, Node<'a>)> {
    let is_current = |name: &str| name != "conditions" && (name == "lastOperation" || !fields::is_not_about_now(name));
    holder.fields().filter(move |(name, value)| (value.is_map() || value.is_list()) && is_current(name)).flat_map(
        move |(name, value)| {
            let items = value.items().enumerate().filter(|(_, item)| item.is_map()).map(move |(index, item)| {
                let key = item.get("name").str().map_or_else(|| index.to_string(), str::to_owned);
                (format!("{path}.{name}[{key}]"), item)
            });
            items.chain(value.is_map().then(|| (format!("{path}.{name}"), value)))
        },
    )
}
