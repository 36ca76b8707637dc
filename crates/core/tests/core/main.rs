//! The tests of `rollcall-core`, in one binary to keep linking short.
#![cfg(test)]

mod checked;
mod fixtures;
mod kubeconfig;
mod plan;
mod record;
mod yaml;
