//! `init` where it looks at no cluster.

use crate::Samples;

#[test]
fn without_a_context_it_writes_a_config_that_registers_a_kubeconfig() {
    let samples = Samples::new();
    let said = samples.run("init -c new/a.yaml", 0);
    assert!(
        said.ends_with("Next:\n  rollcall sync --dry-run -c new/a.yaml\n"),
        "{said}"
    );
    samples.run("sync --dry-run -c new/a.yaml", 0);

    samples.write(
        "new/kubeconfigs/lab.yaml",
        samples.read("clusters/lab.kubeconfig"),
    );
    samples.edit(
        "new/a.yaml",
        "\"kubeconfigs\"\n",
        "\"kubeconfigs\"\n    allowLoopback: true\n",
    );
    samples.run("sync -c new/a.yaml", 0);
    assert!(
        samples
            .read("new/out/lab.yaml")
            .contains("argocd.argoproj.io/secret-type")
    );
    assert!(samples.run("history -c new/a.yaml", 0).contains("lab"));

    let config = samples.read("new/a.yaml");
    assert!(config.starts_with("# yaml-language-server: $schema=rollcall.schema.json\n"));
    assert!(config.contains("\nsafety: {") && config.contains("\nverify: {"));
    assert!(samples.read("new/rollcall.schema.json") == samples.run("schema", 0));
    for folder in [".rollcall", "kubeconfigs", "out"] {
        assert!(
            samples
                .read(&format!("new/{folder}/.gitignore"))
                .ends_with("\n*\n")
        );
    }
}

#[test]
fn two_configs_do_not_share_an_instance() {
    let samples = Samples::new();
    let instance = |file: &str| {
        samples.run(&format!("init -c {file}"), 0);
        let config = samples.read(file);
        config
            .lines()
            .find(|line| line.starts_with("instance:"))
            .unwrap()
            .to_owned()
    };
    assert_ne!(instance("a.yaml"), instance("b.yaml"));
}

#[test]
fn nothing_that_exists_is_touched() {
    let samples = Samples::new();
    let before = samples.read("rollcall.yaml");
    assert!(samples.run("init", 2).contains("never writes over a file"));
    assert_eq!(samples.read("rollcall.yaml"), before);

    std::os::unix::fs::symlink("elsewhere.yaml", samples.path("link.yaml")).unwrap();
    samples.run("init -c link.yaml", 2);
    assert!(!samples.path("elsewhere.yaml").exists());

    samples.write("rollcall.schema.json", "mine");
    std::fs::create_dir(samples.path("out")).unwrap();
    samples.run("init -c other.yaml", 0);
    assert_eq!(samples.read("rollcall.schema.json"), "mine");
    assert!(!samples.path("out/.gitignore").exists());

    // ROLLCALL_CONFIG names the command's config, and not the chart's values.
    assert_eq!(
        samples.json("init --for helm", 0)["written"][0],
        "rollcall-values.yaml"
    );
}

#[test]
fn a_mistake_is_named_and_writes_nothing() {
    let samples = Samples::new();
    let kubeconfig = "contexts: [{name: kind-hub, context: {cluster: c, user: u}}]\n\
        clusters: [{name: c, cluster: {server: 'https://127.0.0.1:1'}}]\n\
        users: [{name: u, user: {token: sample-token}}]";
    samples.write("contexts", kubeconfig);
    samples.write("broken", "users: sample-token");
    for (args, code, message) in [
        (
            "--context kind-hbu --kubeconfig contexts",
            2,
            "did you mean `kind-hub`?",
        ),
        (
            "--context prod --kubeconfig contexts",
            2,
            "it has: kind-hub",
        ),
        ("--context prod --kubeconfig broken", 2, "is no kubeconfig"),
        (
            "--context kind-hub --kubeconfig contexts",
            1,
            "nothing was written",
        ),
        ("--target argocd", 2, "name that with --context"),
        ("--target argo", 2, "It writes argocd, flux"),
        (
            "--for helm --source files",
            2,
            "cannot write the source `files`",
        ),
        ("--instance a/b", 2, "--instance takes"),
    ] {
        let said = samples.run(&format!("init -c new/a.yaml {args}"), code);
        assert!(said.contains(message), "{args}: {said}");
        assert!(!samples.path("new").exists(), "{args}");
    }
    assert!(
        samples
            .run("init -c secretsmanager:a", 2)
            .contains("writes a file")
    );
}
