//! Terraform state, with every resource of the provider.

use rollcall_tests::terraform::Terraform;

use super::{Release, assert_covers, read};

#[tokio::test]
#[ignore = "needs tofu"]
async fn state_opens_whole_and_plans_no_change() {
    let with_each = |release| Terraform::each().map(|tofu| (release, tofu));
    for (release, mut tofu) in Release::having("terraform").into_iter().flat_map(with_each) {
        release.copy("terraform", &tofu.install, "");
        std::fs::rename(
            tofu.install.path("state.json"),
            tofu.install.path("terraform.tfstate"),
        )
        .unwrap();
        tofu.config = read(release.path("terraform/main.tf.json"));
        tofu.install.config["instance"] = "frozen".into();
        // There is no KKP to refresh from.
        tofu.run("plan -refresh=false -detailed-exitcode -out saved")
            .await
            .expect(0);
        let plan = tofu.run("show -json saved").await.expect(0).json();
        for stored in read(release.path("terraform/state.json"))["resources"]
            .as_array()
            .unwrap()
        {
            let change = plan["resource_changes"]
                .as_array()
                .unwrap()
                .iter()
                .find(|change| change["type"] == stored["type"]);
            assert_covers(
                &change.unwrap()["change"]["after"],
                &stored["instances"][0]["attributes"],
                &[],
                "state",
            );
        }
        tofu.run("plan -target rollcall_registration.it -detailed-exitcode")
            .await
            .expect(0);
    }
}
