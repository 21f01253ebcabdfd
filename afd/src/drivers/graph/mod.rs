//! `steps.yaml` workflows.
