# History lives in .dagster/, shared by the CLI and `dagster dev`.
storage:
  sqlite:
    base_dir: .dagster
local_artifact_storage:
  module: dagster.core.storage.root
  class: LocalArtifactStorage
  config:
    base_dir: .dagster
# An agent may print secrets or customers' words, so its output is not kept.
compute_logs:
  module: dagster.core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
# Otherwise one slow sensor delays the rest.
sensors:
  use_threads: true
  num_workers: 4
# One monitoring run at a time, and one rollout stage.
concurrency:
  pools:
    granularity: run
    default_limit: 1
run_monitoring:
  enabled: true
  free_slots_after_run_end_seconds: 300
  max_runtime_seconds: 43200
telemetry:
  enabled: false
nux:
  enabled: false
