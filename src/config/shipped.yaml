# Verdicts that the general rules cannot reach from an object's words alone. The format is that of the config file.
kinds:
  - kind: stacks.pulumi.com
    verdicts:
      # Nothing is attempted until another Stack is ready.
      - when: status.conditions.exists(c, c.type == 'Reconciling' && c.status == 'True' && c.reason == 'PrerequisiteNotSatisfied')
        status: Skipped
      # Stalled, yet it passes by itself once the source has built its first artifact.
      - when: >-
          status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True' && c.reason == 'SourceUnavailable'
            && c.message.matches('[Aa]rtifact'))
        status: Failed
        final: false

  - kind: workspaces.auto.pulumi.com
    verdicts:
      # Any other reason is the name of a gRPC code or an error of the agent, and is retried.
      - when: >-
          status.conditions.exists(c, c.type == 'Ready' && c.status == 'False'
            && !(c.reason in ['RollingUpdate', 'WaitingForReplicas', 'Installing', 'Initializing', 'Deleting']))
          && !status.conditions.exists(c, c.type == 'Stalled' && c.status == 'True')
        status: Failed
        final: false

  - kind: updates.auto.pulumi.com
    verdicts:
      # It was withdrawn before it ran.
      - when: status.conditions.exists(c, c.type == 'Failed' && c.status == 'True' && c.reason == 'Canceled')
        status: Skipped
      # It waits for its Workspace.
      - when: >-
          status.conditions.exists(c, c.type == 'Progressing' && c.status == 'False'
            && c.reason in ['WorkspaceNotFound', 'WorkspaceNotReady', 'TransientFailure'])
        status: Pending

  # Unavailable, with a message that reads like an error, is also the normal state while it installs.
  - kind: promises.platform.kratix.io
    verdicts:
      - when: >-
          status.conditions.exists(c, c.type == 'Available' && c.reason == 'PromiseUnavailable')
          && !status.conditions.exists(c, c.type == 'Reconciled' || c.reason.matches('Fail|Misplaced'))
        status: Pending

  # Gloo may write its state as the number of a protobuf enum: pending, accepted, rejected, warning.
  - kind: "*.solo.io"
    verdicts:
      - {when: "status.state in [2, 3]", status: Failed, reason: Rejected, detail: status.reason, final: false}
      - {when: "status.state == 0", status: Pending, reason: Pending}

  # Karpenter keeps Ready Unknown while it works, so False is a fault even without a reason.
  - kind: "*.karpenter.*"
    verdicts:
      - when: "!has(metadata.deletionTimestamp) && status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')"
        status: Failed
        final: false

  # Running is these runs' way to their result, not the result.
  - kind: analysisruns.argoproj.io
    verdicts: &running
      - {when: "status.phase == 'Running'", status: Pending}
  - kind: experiments.argoproj.io
    verdicts: *running

  # In GitOps Promoter, Ready says only that the controller ran.
  - kind: commitstatuses.promoter.argoproj.io
    verdicts:
      # Its phase is what it posts about a commit, not its own state.
      - {when: "status.conditions.exists(c, c.type == 'Ready' && c.status == 'True' && c.observedGeneration == metadata.generation) && !has(metadata.deletionTimestamp)", status: Successful, reason: Ready}
  - kind: "*commitstatuses.promoter.argoproj.io"
    verdicts:
      - {when: "status.environments.exists(e, e.phase == 'failure')", status: Failed, reason: CheckFailed, final: false}
      - when: status.environments.exists(e, e.phase == 'pending') && !status.conditions.exists(c, c.type == 'Ready' && c.status == 'False')
        status: Pending
        reason: CheckPending
  - kind: changetransferpolicies.promoter.argoproj.io
    verdicts:
      - when: >-
          status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
          && (status.?active.?dry.?sha.orValue('') == '' || status.?active.?dry.?sha != status.?proposed.?dry.?sha)
        status: Pending
        reason: Promoting
  - kind: promotionstrategies.promoter.argoproj.io
    verdicts:
      - when: >-
          status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
          && status.environments.exists(e, e.?active.?dry.?sha.orValue('') == '' || e.?active.?dry.?sha != e.?proposed.?dry.?sha)
        status: Pending
        reason: Promoting
