//! The page in Chromium, used with the keyboard alone.

use rollcall_clients::kubernetes::Object;
use rollcall_tests::browser::{Browser, ENTER, ESCAPE, TAB};
use rollcall_tests::credentials::Workload;
use rollcall_tests::stack::ApiServer;
use rollcall_tests::{Install, eventually, until};
use serde_json::{Value, json};

use super::{MARKUP, fleet, ui};

const NAMES: &str = "#fleet th button";

/// Opens the page that `status` writes, as a file.
async fn open_saved(install: &Install, code: i32) -> Browser {
    let page = install
        .run(&["status", "-o", "html"])
        .await
        .expect(code)
        .stdout;
    assert!(!page.contains(ApiServer::first().admin.token()));
    let browser = Browser::start(install).await;
    let path = install.write("fleet.html", &page);
    browser.open(&format!("file://{}", path.display())).await;
    browser
}

/// Presses Tab until the focus is on such an element.
async fn tab_to(browser: &Browser, selector: &str) {
    let is_there = format!("document.activeElement.matches({})", json!(selector));
    for _ in 0..30 {
        browser.press(TAB).await;
        if browser.evaluate(&is_there).await == true {
            return;
        }
    }
    panic!("the keyboard does not reach {selector}");
}

#[tokio::test]
#[ignore = "needs chromium and the stack"]
async fn the_served_page_shows_the_fleet_to_a_keyboard_in_light_and_dark() {
    let install = fleet().await;
    let (_process, url) = ui(&install).await;
    let browser = Browser::start(&install).await;
    browser.open(&url).await;
    until("the fleet", async || !browser.texts(NAMES).await.is_empty()).await;
    // On a slow machine the page first says that it is reading, with the status 503.
    browser.complaints().await;
    browser.requests().await;
    browser.reload().await;

    assert_eq!(
        browser.texts(NAMES).await,
        ["offline", "lab", "prod", "staging"]
    );
    let states = browser.texts("#fleet td:nth-child(3) .state").await;
    assert_eq!(states, ["unreachable", "untested", "ok", "untested"]);
    assert!(browser.texts(".remedy").await[0].contains("rollcall verify local/offline"));
    assert_eq!(
        browser.texts("#expiries details[open] button").await,
        ["staging"]
    );
    assert!(
        browser
            .texts("#history li")
            .await
            .concat()
            .contains("prod: create in argocd, login")
    );

    filters_narrow_the_list(&browser).await;
    the_dialog_agrees_with_explain(&install, &browser).await;

    tab_to(&browser, "a.login").await;
    browser.press(ENTER).await;
    let saved = eventually("the download", async || {
        install.read("downloads/prod.kubeconfig")
    });
    let printed = install
        .run(&["kubeconfig", "prod", "--login"])
        .await
        .expect(0);
    assert_eq!(saved.await, printed.stdout);

    browser.open(&format!("{url}#")).await;
    let (light, dark) = (
        shades(&browser, "light").await,
        shades(&browser, "dark").await,
    );
    assert!(light.0 > 0.8 && dark.0 < 0.1, "{light:?} {dark:?}");
    assert!(light.1 >= 4.5 && dark.1 >= 4.5, "{light:?} {dark:?}");

    assert_eq!(browser.complaints().await, [Value::Null; 0]);
    let mut requests = browser.requests().await;
    assert!(requests.contains(&url));
    requests.retain(|it| *it != url && !it.starts_with("data:"));
    assert_eq!(requests, [""; 0]);
}

async fn filters_narrow_the_list(browser: &Browser) {
    browser.press(&format!("/{TAB}env in (prod, dev)")).await;
    assert_eq!(browser.texts(NAMES).await, ["offline", "lab", "prod"]);
    browser.press(", env>").await;
    assert!(browser.texts("#shown").await[0].contains("\"env>\" is no label filter"));
    browser.press(&format!("{ESCAPE}{ESCAPE}env!=dev")).await;
    assert_eq!(browser.texts(NAMES).await, ["offline", "prod", "staging"]);
    browser.reload().await;
    assert_eq!(browser.texts(NAMES).await, ["offline", "prod", "staging"]);
    browser.press("/LOCAL/PROD").await;
    assert_eq!(browser.texts(NAMES).await, ["prod"]);
}

async fn the_dialog_agrees_with_explain(install: &Install, browser: &Browser) {
    tab_to(browser, NAMES).await;
    browser.press(ENTER).await;
    let explained = install
        .run(&["explain", "prod", "-o", "json"])
        .await
        .expect(0)
        .json();
    let steps = explained["clusters"][0]["steps"].as_array().unwrap().iter();
    let cells =
        |step: &Value| ["/check", "/verdict", "/detail"].map(|at| step.text(at).replace('`', ""));
    let mut shown = browser.texts("dialog tr").await;
    shown.retain(|row| !row.starts_with("login\t"));
    assert_eq!(
        shown,
        Vec::from_iter(steps.map(|step| cells(step).join("\t")))
    );
    browser.press(ESCAPE).await;
    assert_eq!(browser.texts("dialog, :focus").await, ["prod"]);
}

/// The luminance of the background, and the lowest contrast of any text, as WCAG 2 defines them.
async fn shades(browser: &Browser, scheme: &str) -> (f64, f64) {
    browser.prefer(scheme).await;
    let script = r"(() => {
        const luminance = (colour) => {
            const parts = colour.match(/[\d.]+/g).map((it) => it / 255);
            const [r, g, b] = parts.map((it) => (it <= 0.04045 ? it / 12.92 : ((it + 0.055) / 1.055) ** 2.4));
            return 0.2126 * r + 0.7152 * g + 0.0722 * b;
        };
        const behind = (it) => {
            const colour = getComputedStyle(it).backgroundColor;
            return colour.endsWith(', 0)') ? behind(it.parentElement) : luminance(colour);
        };
        const contrasts = [...document.querySelectorAll('body *')].filter((it) => it.checkVisibility() && it.innerText).map((it) => {
            const both = [luminance(getComputedStyle(it).color) + 0.05, behind(it) + 0.05];
            return Math.max(...both) / Math.min(...both);
        });
        return [behind(document.body), Math.min(...contrasts)];
    })()";
    serde_json::from_value(browser.evaluate(script).await).unwrap()
}

#[tokio::test]
#[ignore = "needs chromium and the stack"]
async fn a_saved_page_shows_what_is_held_and_keeps_markup_as_text() {
    let mut install = fleet().await;
    install.config["safety"] = json!({"maxCount": 0});
    install.run(&["sync"]).await.expect(0);
    install.set(
        "/targets/argocd",
        json!({"selector": "env!=dev", "onDeselect": "remove"}),
    );
    let name = MARKUP.replace('/', "");
    install.write(&format!("clusters/{name}\u{202e}.yaml"), "neither");
    let labelled =
        json!({"name": "odd", "labels": {"env": "odd", "note": MARKUP, "uses-secret": "true"}});
    install.add_manifests("odd", &Workload::default(), labelled);
    // Somebody has put something else into a published login.
    let login = install.read("logins/prod.yaml").unwrap();
    install.write(
        "logins/prod.yaml",
        &login
            .replace("pinniped\n", "other\n")
            .replace("oidc", "other"),
    );

    let browser = open_saved(&install, 1).await;
    assert_eq!(browser.texts("#held li").await, ["lab\nargocd: the entry"]);
    let offered = "[...document.querySelectorAll('a.login')].map(it => it.download)";
    assert_eq!(
        browser.evaluate(offered).await,
        json!(["offline.kubeconfig"])
    );
    assert!(
        browser
            .texts(".labels span")
            .await
            .contains(&format!("note={MARKUP}"))
    );
    assert!(
        browser
            .texts("#fleet th button, .origin")
            .await
            .contains(&format!("local/{name}\\u202e"))
    );

    let open_each = "[...document.querySelectorAll('#fleet th button')].map(it => \
        (it.click(), document.querySelectorAll('img').length))";
    assert_eq!(browser.evaluate(open_each).await, json!([0, 0, 0, 0, 0, 0]));
    assert_eq!(browser.complaints().await, [Value::Null; 0]);

    browser
        .press(&format!("{ESCAPE}/{TAB}uses-secret=true"))
        .await;
    let shown = browser.texts("#shown").await.concat();
    assert!(shown.contains("2 more could not be judged"), "{shown}");
}

#[tokio::test]
#[ignore = "needs chromium and the stack"]
async fn any_of_five_thousand_clusters_can_be_found() {
    let mut install = Install::with_files();
    install.config["targets"]["out"] = json!({"type": "directory", "path": "out"});
    let mut workload = Workload::default();
    for number in 0..4999 {
        workload.server = format!("https://127.0.0.1:1/{number}");
        let path = install.path(&format!("clusters/c{number:04}.yaml"));
        std::fs::write(path, workload.kubeconfig()).unwrap();
    }
    install.write("clusters/zulu.yaml", "neither");
    let browser = open_saved(&install, 1).await;
    let shown = browser.texts(NAMES).await;
    assert!(shown.len() == 100 && shown[0].contains("zulu"), "{shown:?}");
    assert!(browser.texts("#shown").await[0].starts_with("5000 clusters"));

    browser
        .evaluate("document.getElementById('more').focus()")
        .await;
    browser.press(ENTER).await;
    assert_eq!(browser.texts(NAMES).await.len(), 200);
    assert_eq!(browser.texts(":focus").await, ["c0099"]);
    browser.press("/c4998").await;
    tab_to(&browser, NAMES).await;
    browser.press(ENTER).await;
    assert_eq!(browser.texts("dialog h2").await, ["c4998"]);
}
