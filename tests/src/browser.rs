//! A real Chromium, driven over WebDriver.

use serde_json::{Value, json};

use crate::{Install, Process, Server, until};

// WebDriver's codes for the keys that print nothing.
pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";
pub const ESCAPE: &str = "\u{e00c}";

/// It ends, with its driver, when it is dropped.
pub struct Browser {
    session: String,
    client: reqwest::Client,
    _driver: Process,
}

impl Browser {
    /// Its profile and its downloads are in the install's folder.
    pub async fn start(install: &Install) -> Self {
        let address = Server::free_address();
        let mut command = install.command("chromedriver", &[&format!("--port={}", address.port())]);
        command
            .env("HOME", install.path(""))
            .env("TMPDIR", install.path(""));
        let mut browser = Self {
            session: format!("http://{address}/session"),
            client: crate::proxy::client(""),
            _driver: Process::start(command, &install.log_path("chromedriver")),
        };
        until("the browser's driver", async || {
            tokio::net::TcpStream::connect(address).await.is_ok()
        })
        .await;
        let capabilities = json!({
            "goog:chromeOptions": {
                "args": flags(install),
                "prefs": {"download.default_directory": install.path("downloads")},
            },
            "goog:loggingPrefs": {"browser": "ALL", "performance": "ALL"},
        });
        let request = json!({"capabilities": {"alwaysMatch": capabilities}});
        let session = browser.post("", request).await;
        browser.session += &format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    async fn post(&self, path: &str, body: Value) -> Value {
        let request = self.client.post(format!("{}{path}", self.session));
        let reply = request.json(&body).send().await.unwrap();
        let is_success = reply.status().is_success();
        let value = reply.json::<Value>().await.unwrap()["value"].take();
        assert!(is_success, "{path}: {}", value["message"]);
        value
    }

    async fn devtools(&self, command: &str, parameters: Value) -> Value {
        let call = json!({"cmd": command, "params": parameters});
        self.post("/goog/cdp/execute", call).await
    }

    pub async fn open(&self, url: &str) {
        self.post("/url", json!({"url": url})).await;
    }

    pub async fn reload(&self) {
        self.post("/refresh", json!({})).await;
    }

    /// The value of a JavaScript expression.
    pub async fn evaluate(&self, expression: &str) -> Value {
        let script = json!({"script": format!("return {expression}"), "args": []});
        self.post("/execute/sync", script).await
    }

    /// The text of each element that the selector finds and that can be seen.
    pub async fn texts(&self, selector: &str) -> Vec<String> {
        let all = format!("[...document.querySelectorAll({})]", json!(selector));
        let texts = format!("{all}.filter(it => it.checkVisibility()).map(it => it.innerText)");
        serde_json::from_value(self.evaluate(&texts).await).unwrap()
    }

    /// Presses each key, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let strokes = keys.chars().flat_map(|key| {
            ["keyDown", "keyUp"].map(|stroke| json!({"type": stroke, "value": key}))
        });
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.post("/actions", json!({"actions": [keyboard]})).await;
    }

    /// `light` or `dark`.
    pub async fn prefer(&self, scheme: &str) {
        let features = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
        self.devtools("Emulation.setEmulatedMedia", features).await;
    }

    /// The errors and warnings in the console since the last call, such as of the page's policy.
    pub async fn complaints(&self) -> Vec<Value> {
        serde_json::from_value(self.post("/se/log", json!({"type": "browser"})).await).unwrap()
    }

    /// The URLs that pages have asked for since the last call.
    pub async fn requests(&self) -> Vec<String> {
        let log = self.post("/se/log", json!({"type": "performance"})).await;
        let url = |line: &Value| {
            let event: Value = serde_json::from_str(line["message"].as_str()?).ok()?;
            let url = event.pointer("/message/params/request/url")?.as_str()?;
            Some(url.to_owned())
        };
        log.as_array().unwrap().iter().filter_map(url).collect()
    }
}

fn flags(install: &Install) -> Vec<String> {
    use std::os::unix::fs::MetadataExt;
    let is_root = install.path("").metadata().unwrap().uid() == 0;
    let mut flags = vec![
        "--headless",
        "--disable-gpu",
        "--disable-quic",
        "--no-first-run",
        "--no-proxy-server",
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        // No name resolves, so the browser can reach only loopback.
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    ];
    // Chromium does not start as root with its sandbox.
    flags.extend(is_root.then_some("--no-sandbox"));
    flags.into_iter().map(str::to_owned).collect()
}
