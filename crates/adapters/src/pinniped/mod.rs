//! A login kubeconfig for people, which signs in through Pinniped. It holds no secret.

mod concierge;
mod config;
mod issuer;
mod login;
mod published;
mod target;
mod wire;

pub use config::PinnipedConfig;
pub use login::LOGIN;
