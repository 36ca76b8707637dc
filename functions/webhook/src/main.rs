//! Checks a Terraform Cloud notification, and queues an event for its workspace.

fn main() -> std::process::ExitCode {
    rollcall_app::lambda::run(rollcall_app::lambda::webhook)
}
