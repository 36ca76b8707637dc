//! Queues an event for every origin that may need a reconcile.

fn main() -> std::process::ExitCode {
    rollcall_app::lambda::run(rollcall_app::lambda::sweep)
}
