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
