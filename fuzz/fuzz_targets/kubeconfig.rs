//! A kubeconfig that was accepted must give the same access once rollcall has rebuilt it.
#![no_main]

use rollcall_core::kubeconfig::ClusterReader;
use rollcall_core::{Allowances, document, kubeconfig};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let reader = ClusterReader {
        allowed: Allowances::ALL,
        name: Some("prod"),
        ..ClusterReader::default()
    };
    let as_cluster = document::first(bytes)
        .ok()
        .and_then(|it| reader.read(&it).ok());
    let as_connection = kubeconfig::read(bytes, Allowances::ALL).ok();
    for access in as_cluster
        .map(|it| it.access)
        .into_iter()
        .chain(as_connection)
    {
        let rendered = kubeconfig::render("name", &access.endpoint, Some(&access.credential));
        let again = kubeconfig::read(rendered.expose().as_bytes(), Allowances::ALL)
            .expect("our own kubeconfig is refused");
        assert_eq!(again.endpoint, access.endpoint);
        assert_eq!(again.credential, access.credential.lasting());
    }
});
