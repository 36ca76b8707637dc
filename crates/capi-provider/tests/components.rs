//! The generated file that clusterctl installs agrees with the built program.

use std::process::Command;

#[test]
fn the_published_components_are_current() {
    let published = include_str!("../../../infra/clusterctl/infrastructure-components.yaml");
    let printed = Command::new(env!("CARGO_BIN_EXE_rollcall-capi-provider"))
        .arg("--components")
        .output()
        .unwrap();
    assert!(
        printed.stdout == published.as_bytes(),
        "run `make generate`"
    );
}
