//! The spans of a rollout. Each is emitted once, when it is over.

use super::{Engine, Participant, Rollout, State, ids};
use crate::model::{Key, Output, Span, SpanRole, Status, Text, Time};

impl Engine {
    /// The span of the participant as a whole, to start others from.
    fn object_span(&self, rollout: &Rollout, participant: &Participant, end: Time) -> Span {
        let uid = &participant.id.uid;
        Span {
            trace: rollout.trace,
            id: ids::span(rollout.trace, &[uid]),
            parent: participant.parent.as_ref().map(|parent| ids::span(rollout.trace, &[parent])),
            link: None,
            role: SpanRole::Object,
            start: participant.joined,
            end: end.max(participant.joined),
            object: participant.id.clone(),
            revision: self.store.get(uid).map(|object| object.revision.clone()).unwrap_or_default(),
            status: participant.state.as_ref().map(|state| state.status),
            reason: Text::default(),
            detail: Text::default(),
        }
    }

    /// A span under the participant's own, from when it entered `state`.
    fn inner_span(&self, rollout: &Rollout, participant: &Participant, role: SpanRole, state: &State, end: Time) -> Span {
        let outer = self.object_span(rollout, participant, end);
        Span {
            id: ids::span(rollout.trace, &[&participant.id.uid, &format!("{role:?}"), &state.occasion]),
            parent: Some(outer.id),
            role,
            start: state.since,
            end: end.max(state.since),
            status: Some(state.status),
            reason: state.reason.clone(),
            detail: state.detail.clone(),
            ..outer
        }
    }

    fn push_span(&mut self, span: impl FnOnce(&Self) -> Option<Span>) {
        if self.options.spans {
            self.outputs.extend(span(self).map(Output::Span));
        }
    }

    fn push_current(&mut self, uid: &Key, role: SpanRole, end: Time, wanted: fn(&State) -> bool) {
        self.push_span(|engine| {
            let participant = engine.rollouts.participants.get(uid)?;
            let state = participant.state.as_ref().filter(|state| wanted(state))?;
            Some(engine.inner_span(engine.rollouts.open.get(&participant.root)?, participant, role, state, end))
        });
    }

    /// The state that the participant is leaving.
    pub(super) fn state_span(&mut self, uid: &Key, end: Time) {
        self.push_current(uid, SpanRole::State, end, |_| true);
    }

    /// An instant, so that a failure can be found while its rollout is still open.
    pub(super) fn failure_span(&mut self, uid: &Key) {
        self.push_current(uid, SpanRole::Failure, self.now, |state| state.status.is_bad());
    }

    pub(super) fn deletion_span(&mut self, rollout: &Rollout, participant: &Participant, end: Time) {
        self.push_span(|engine| {
            let ending = engine.store.get(&participant.id.uid)?.ending.as_ref()?;
            let (reason, detail) =
                ending.explanation.as_ref().map(|found| (found.reason.as_str().into(), found.detail.clone())).unwrap_or_default();
            let since = ending.began.time.max(participant.joined);
            let state = State { status: participant.state.as_ref()?.status, reason, detail, since, occasion: Text::default() };
            Some(engine.inner_span(rollout, participant, SpanRole::Deletion, &state, ending.ended_at().unwrap_or(end)))
        });
    }

    pub(super) fn finish_spans(&mut self, rollout: &Rollout, participant: &Participant, end: Time) {
        if !participant.has_left {
            self.push_span(|engine| {
                Some(engine.inner_span(rollout, participant, SpanRole::State, participant.state.as_ref()?, end))
            });
            self.deletion_span(rollout, participant, end);
        }
        // The top owner's span is the root.
        self.push_span(|engine| participant.parent.is_some().then(|| engine.object_span(rollout, participant, end)));
    }

    pub(super) fn root_span(&mut self, rollout: &Rollout, result: Status, reason: &Text, detail: &Text, end: Time) {
        let uid = &rollout.root.uid;
        self.push_span(|_| {
            Some(Span {
                trace: rollout.trace,
                id: ids::span(rollout.trace, &[uid]),
                parent: None,
                link: rollout.continues.map(|trace| (trace, ids::span(trace, &[uid]))),
                role: SpanRole::Rollout,
                start: rollout.started,
                end,
                object: rollout.root.clone(),
                revision: rollout.revision.clone(),
                status: Some(result),
                reason: reason.clone(),
                detail: detail.clone(),
            })
        });
    }
}
