//! `terraform-provider-rollcall`. Terraform starts it, and speaks to it over gRPC.

mod diagnostic;
mod kkp;
mod plugin;
mod provider;
mod registration;
mod resource;
mod settings;
mod value;

use std::process::ExitCode;

#[tokio::main]
async fn main() -> ExitCode {
    match plugin::serve(provider::Provider::default()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
