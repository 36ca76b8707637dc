//! The page's style and script, and the policy that lets a browser run nothing else.

use std::sync::LazyLock;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use sha2::{Digest, Sha256};

pub(super) struct Assets {
    pub style: String,
    pub script: String,
    /// A Content-Security-Policy. It stands in the document, so that it holds for a saved file too.
    pub policy: String,
}

pub(super) static ASSETS: LazyLock<Assets> = LazyLock::new(|| {
    // A checkout may have other line ends, and a browser hashes the text with these.
    let style = include_str!("../../../templates/page/page.css").replace('\r', "");
    let script = include_str!("../../../templates/page/page.js").replace('\r', "");
    let hash = |text: &str| BASE64_STANDARD.encode(Sha256::digest(text));
    let policy = format!(
        "default-src 'none'; style-src 'sha256-{}'; script-src 'sha256-{}'; img-src data:; \
         base-uri 'none'; form-action 'none'",
        hash(&style),
        hash(&script)
    );
    Assets {
        style,
        script,
        policy,
    }
});
