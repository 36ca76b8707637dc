//! Reconciles the origins that a batch of queued events names.

fn main() -> std::process::ExitCode {
    rollcall_app::lambda::run(rollcall_app::lambda::reconcile)
}
