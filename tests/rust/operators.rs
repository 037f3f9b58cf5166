//! Every state of the Pulumi operator and of Kratix, as their source reports them.

use kubewhy::model::Status::{self, *};
use serde_json::json;

use crate::support::*;

/// Each row is conditions, the status at once, and the status once `failAfter` has passed.
#[track_caller]
fn assert_rows(api_version: &str, kind: &str, rows: &[(&str, Status, Status)]) {
    for (text, at_once, lasting) in rows {
        let object = object(api_version, kind, "a", json!({"status": conditions(text)}));
        assert_eq!(judge(&object).status, Some(*lasting), "{kind} {text}");
        let mut world = World::new("");
        assert_eq!(world.add(object).path("a"), [*at_once], "{kind} {text}");
        assert_eq!(world.pass(121.).path("a").pop(), Some(*lasting), "{kind} {text}");
    }
}

#[test]
fn pulumi_stack() {
    let rows = |template: &str, reasons: &str, at_once, lasting| {
        for reason in reasons.split(' ') {
            assert_rows("pulumi.com/v1", "Stack", &[(&template.replace('?', reason), at_once, lasting)]);
        }
    };
    let (reconciling, stalled) =
        ("Ready=False/NotReadyInProgress, Reconciling=True/?", "Ready=False/NotReadyStalled, Stalled=True/?");
    rows("Ready=True/?", "ProcessingCompleted", Successful, Successful);
    rows(reconciling, "StackProcessing", Pending, Pending);
    rows(reconciling, "PrerequisiteNotSatisfied", Skipped, Skipped);
    rows(reconciling, "RetryingAfterFailure PreviewFailed", Pending, Failed);
    rows(
        stalled,
        "UpdateFailed SpecInvalid SourceUnavailable WorkspaceFailed PulumiVersionTooLow NamespaceTerminating",
        Failed,
        Failed,
    );
    rows(stalled, "SourceUnavailable:artifact_not_ready", Pending, Failed);
}

#[test]
fn pulumi_workspace() {
    let row = |text: String, at_once, lasting| assert_rows("auto.pulumi.com/v1alpha1", "Workspace", &[(&text, at_once, lasting)]);
    row("Ready=True/Succeeded".into(), Successful, Successful);
    for reason in ["RollingUpdate", "WaitingForReplicas", "Installing", "Initializing", "Deleting"] {
        row(format!("Ready=False/{reason}"), Pending, Pending);
    }
    for reason in ["ConnectionFailed", "Unavailable", "Canceled", "Unknown", "InvalidAccessToken", "UpdateConflict"] {
        row(format!("Ready=False/{reason}"), Pending, Failed);
    }
    for reason in ["IncompatibleConfiguration", "InstallationFailed", "InitializationFailed"] {
        row(format!("Ready=False/{reason}, Stalled=True/{reason}"), Failed, Failed);
    }
}

#[test]
fn pulumi_update() {
    let rows = [
        ("Progressing=True/Progressing, Complete=False/Progressing, Failed=False/Progressing", Pending, Pending),
        ("Progressing=False/WorkspaceNotFound, Complete=False/Progressing, Failed=False/Progressing", Pending, Pending),
        ("Progressing=False/TransientFailure, Complete=False/Progressing, Failed=False/Progressing", Pending, Pending),
        ("Progressing=False/Complete, Complete=True/Updated, Failed=False/UpdateSucceeded", Successful, Successful),
        ("Progressing=False/Complete, Complete=True/Updated, Failed=True/UpdateFailed", Failed, Failed),
        ("Progressing=False/Complete, Complete=True/Updated, Failed=True/Unknown", Failed, Failed),
        ("Progressing=False/Failed, Complete=True/Failed, Failed=True/Aborted", Failed, Failed),
        ("Progressing=False/Failed, Complete=True/Failed, Failed=True/Canceled", Skipped, Skipped),
    ];
    assert_rows("auto.pulumi.com/v1alpha1", "Update", &rows);
}

#[test]
fn kratix_promises_and_requests_of_any_kind() {
    let rows = [
        (
            "Reconciled=True/Reconciled, ConfigureWorkflowCompleted=True/PipelinesExecutedSuccessfully, WorksSucceeded=True/WorksSucceeded",
            Successful,
            Successful,
        ),
        ("Reconciled=True/DryRunSucceeded", Successful, Successful),
        (
            "Reconciled=Unknown/WorkflowPending, ConfigureWorkflowCompleted=False/PipelinesInProgress, Available=False/PromiseUnavailable",
            Pending,
            Pending,
        ),
        ("Reconciled=Unknown/WorksPending, WorksSucceeded=Unknown/WorksPending", Pending, Pending),
        ("Reconciled=Unknown/Unpaused, ConfigureWorkflowCompleted=False/ConfigureWorkflowFailed", Pending, Pending),
        ("Reconciled=Unknown/PausedReconciliation, ConfigureWorkflowCompleted=False/ConfigureWorkflowFailed", Skipped, Skipped),
        (
            "Reconciled=Unknown/WorkflowPending, Available=False/PromiseUnavailable:Cannot fulfil resource requests",
            Pending,
            Pending,
        ),
        ("Available=True/PromiseAvailable, ConfigureWorkflowCompleted=False/ConfigureWorkflowFailed", Pending, Failed),
        ("Reconciled=Unknown/RequirementsNotFulfilled, RequirementsFulfilled=False/RequirementsNotAvailable", Pending, Pending),
        ("Reconciled=Unknown/PausedReconciliation, Available=False/PausedReconciliation", Skipped, Skipped),
        ("Reconciled=Unknown/WorkflowSuspended", Skipped, Skipped),
        ("Reconciled=False/ConfigureWorkflowFailed, ConfigureWorkflowCompleted=False/ConfigureWorkflowFailed", Pending, Failed),
        ("Reconciled=False/WorksFailing, WorksSucceeded=False/WorksMisplaced", Pending, Failed),
        ("ConfigureWorkflowCompleted=True/PipelinesExecutedSuccessfully", Successful, Successful),
        ("ConfigureWorkflowCompleted=False/PipelinesInProgress", Pending, Pending),
        ("Reconciled=True/Reconciled, DeleteWorkflowCompleted=False/DeleteWorkflowFailed", Pending, Failed),
        ("Reconciled=True/Reconciled, DeleteWorkflowCompleted=False/DeleteWorkflowSuspended", Skipped, Skipped),
        ("PromiseAvailable=False/PromiseRequirementsNotInstalled", Pending, Pending),
    ];
    assert_rows("platform.kratix.io/v1alpha1", "Promise", &rows);
    assert_rows("marketplace.example.com/v1", "Redis", &rows);
    assert_rows(
        "platform.kratix.io/v1alpha1",
        "Promise",
        &[("Available=False/PromiseUnavailable:Cannot fulfil requests", Pending, Pending)],
    );
    assert_eq!(judge(&widget("a", json!({"message": "Pending"}))).status, Some(Pending));
}

#[test]
fn a_kratix_request_fails_although_its_observed_generation_is_stale() {
    let mut status = conditions("Reconciled=False/ConfigureWorkflowFailed");
    status["observedGeneration"] = 1.into();
    assert_eq!(
        judge(&object("a.io/v1", "Redis", "a", json!({"metadata": {"generation": 2}, "status": status}))).status,
        Some(Failed)
    );
}

#[test]
fn kratix_works() {
    let rows = [
        ("Ready=True/AllWorkplacementsScheduled", Successful, Successful),
        ("Ready=False/UnscheduledWorkloads:Pending, ScheduleSucceeded=False/UnscheduledWorkloads", Pending, Pending),
        ("Ready=False/FailedToScheduleWorkloads:Pending", Pending, Failed),
        ("Ready=False/Misplaced, ScheduleSucceeded=False/DestinationSelectorMismatch", Pending, Failed),
        ("Ready=False/WorkplacementsFailing:Failing", Pending, Failed),
        ("Ready=True/WorkloadsWrittenToTargetDestination", Successful, Successful),
        ("Ready=False/ScheduledToDestination:Pending, ScheduleSucceeded=True/ScheduledToDestination", Pending, Pending),
        ("Ready=False/WorkloadsFailedWrite:Failing, WriteSucceeded=False/WorkloadsFailedWrite", Pending, Failed),
    ];
    assert_rows("platform.kratix.io/v1alpha1", "Work", &rows);
}
