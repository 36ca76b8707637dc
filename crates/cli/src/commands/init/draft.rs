//! Decides what the config holds, from what was seen in the cluster and what was asked for.
//!
//! What is in doubt is written as a comment, with the reason. A target that is on writes into a
//! platform at the first `sync`, so that must not rest on a guess between two.

use serde_json::{Value, json};

use super::capi2argo::Capi2Argo;
use super::platforms::{Platform, Presence, SOURCES, TARGETS};
use super::survey::{FLEET_WORKSPACE, Survey};
use crate::args::Form;

pub(super) const SOURCE_FOLDER: &str = "kubeconfigs";
pub(super) const TARGET_FOLDER: &str = "out";
pub(super) const MIGRATION: &str = "See the manual's page on migration.";

pub(super) type Settings = Vec<(&'static str, Value)>;

/// One source or target.
pub(super) struct Part {
    pub kind: &'static str,
    pub comments: Vec<String>,
    pub settings: Settings,
    /// `false` if it is commented out.
    pub is_on: bool,
}

#[derive(Default)]
pub(super) struct Draft {
    pub sources: Vec<Part>,
    pub targets: Vec<Part>,
    /// The platforms that run in the cluster, in words.
    pub found: Vec<String>,
    /// What the user should know before the next command.
    pub notes: Vec<String>,
    /// The one whose entries are to be adopted.
    pub capi2argo: Option<Capi2Argo>,
}

pub(super) struct Request<'a> {
    pub form: Form,
    /// How the config reaches the cluster.
    pub connection: Settings,
    /// Whether the clusters are likely to be on this machine, as with kind.
    pub is_local: bool,
    /// The types to take. With none, those that are found.
    pub sources: &'a [&'a str],
    pub targets: &'a [&'a str],
}

impl Draft {
    /// `survey` is `None` if no cluster was looked at.
    pub(super) fn new(request: &Request<'_>, survey: Option<&Survey>) -> Self {
        let mut draft = Self::default();
        draft.choose_capi2argo(survey.map(Survey::capi2argo).unwrap_or_default());
        for platform in &SOURCES {
            let part = draft.part(platform, request, request.sources, survey);
            draft.sources.extend(part);
        }
        for platform in &TARGETS {
            let part = draft.part(platform, request, request.targets, survey);
            draft.targets.extend(part);
        }
        if let Some(survey) = survey {
            draft.doubt_targets(survey, request.targets.is_empty());
        }
        draft.follow_capi2argo();
        draft.fill_gaps(request);
        draft.notes.dedup();
        draft
    }

    pub(super) fn has_source(&self, kind: &str) -> bool {
        self.sources.iter().any(|it| it.kind == kind && it.is_on)
    }

    pub(super) fn has_target(&self, kind: &str) -> bool {
        self.targets.iter().any(|it| it.kind == kind && it.is_on)
    }

    /// Those of the targets that are on.
    pub(super) fn namespaces(&self) -> impl Iterator<Item = &str> {
        let on = self.targets.iter().filter(|it| it.is_on);
        on.filter_map(Part::namespace)
    }

    fn choose_capi2argo(&mut self, mut all: Vec<Capi2Argo>) {
        let places = all
            .iter()
            .map(|it| format!("capi2argo in {}", it.namespace));
        self.found.extend(places);
        if all.len() > 1 {
            self.notes.push(format!(
                "More than one capi2argo runs there, so the settings of none were taken. {MIGRATION}"
            ));
        } else {
            self.capi2argo = all.pop();
        }
    }

    fn part(
        &mut self,
        platform: &Platform,
        request: &Request<'_>,
        asked: &[&str],
        survey: Option<&Survey>,
    ) -> Option<Part> {
        let presence = self.presence(platform, survey);
        self.note_found(platform, &presence);
        let is_asked = asked.contains(&platform.kind);
        if !is_asked && (!asked.is_empty() || matches!(presence, Presence::Absent)) {
            return None;
        }
        let title = platform.title;
        let usual = platform.usual_namespace().map(str::to_owned);
        let (namespace, is_on, doubt) = match presence {
            Presence::Found(namespace) => (namespace, true, None),
            Presence::Absent => (
                usual,
                true,
                survey.map(|_| format!("{title} was not found there.")),
            ),
            Presence::LeftOver => {
                let doubt = format!("The CRDs of {title} are there, but no controller was found.");
                (usual, is_asked, Some(doubt))
            }
            Presence::Unconfirmed => {
                let place = usual
                    .as_ref()
                    .map_or("there".into(), |it| format!("in {it}"));
                let doubt = format!(
                    "Check that {title} runs {place}: you may not list what runs in all namespaces."
                );
                (usual, is_asked, Some(doubt))
            }
            Presence::Several(all) => {
                let doubt = format!(
                    "{title} runs in {}. Choose the namespace.",
                    all.join(" and in ")
                );
                (all.into_iter().next(), false, Some(doubt))
            }
        };
        let mut part = Part::new(platform.kind, platform.purpose, request.connection.clone());
        part.settings
            .extend(namespace.map(|it| ("namespace", json!(it))));
        part.is_on = is_on;
        self.notes
            .extend(doubt.iter().map(|doubt| part.doubt(doubt)));
        Some(part)
    }

    /// capi2argo settles which of several Argo CDs is meant.
    fn presence(&self, platform: &Platform, survey: Option<&Survey>) -> Presence {
        let presence = survey.map_or(Presence::Absent, |it| platform.presence(it));
        let named = self.capi2argo.as_ref().filter(|it| !it.has_unread_settings);
        match (presence, named.map(|it| it.argocd_namespace().to_owned())) {
            (Presence::Several(all), Some(named))
                if platform.kind == "argocd" && all.contains(&named) =>
            {
                Presence::Found(Some(named))
            }
            (presence, _) => presence,
        }
    }

    fn note_found(&mut self, platform: &Platform, presence: &Presence) {
        let title = platform.title;
        let words = match presence {
            Presence::Absent | Presence::LeftOver | Presence::Unconfirmed => return,
            Presence::Found(Some(namespace)) => format!("{title} in {namespace}"),
            Presence::Several(all) => format!("{title} in {}", all.join(" and ")),
            Presence::Found(None) => title.to_owned(),
        };
        if !self.found.contains(&words) {
            self.found.push(words);
        }
    }

    /// `may_turn_off` is false if the user named the targets.
    fn doubt_targets(&mut self, survey: &Survey, may_turn_off: bool) {
        let mut doubts = Vec::new();
        if self.has_target("rancher") {
            doubts.push((
                "fleet",
                "Rancher registers its clusters in its own Fleet.".into(),
            ));
        } else if survey.lacks_fleet_workspace {
            let why = format!(
                "The namespace {FLEET_WORKSPACE} does not exist. Create it, or name another."
            );
            doubts.push(("fleet", why));
        }
        match survey.namespaces_of(&["turtles", "rancher-turtles-controller-manager"]) {
            None => self.notes.push(
                "You may not list Deployments, so capi2argo and Turtles could not be looked for."
                    .into(),
            ),
            Some(namespaces) if namespaces.is_empty() => {}
            Some(_) => {
                let why = "Turtles runs there, and may import the same clusters into Rancher.";
                doubts.push(("rancher", why.into()));
            }
        }
        let argocd = self.targets.iter().find(|it| it.kind == "argocd");
        let old = self.capi2argo.as_ref().filter(|it| !it.has_unread_settings);
        if let (Some(argocd), Some(written)) = (argocd, old.map(Capi2Argo::argocd_namespace))
            && argocd.namespace() != Some(written)
        {
            let why = format!(
                "capi2argo writes to {written}, where no Argo CD was found. Choose the namespace."
            );
            doubts.push(("argocd", why));
        }
        for (kind, why) in doubts {
            for part in self
                .targets
                .iter_mut()
                .filter(|it| it.kind == kind && it.is_on)
            {
                part.is_on = !may_turn_off;
                self.notes.push(part.doubt(&why));
            }
        }
    }

    fn follow_capi2argo(&mut self) {
        let writes_argocd = self.targets.iter().any(|it| it.kind == "argocd");
        let source = self.sources.iter_mut().find(|it| it.kind == "capi");
        let (Some(old), Some(source), true) = (&self.capi2argo, source, writes_argocd) else {
            self.capi2argo = None;
            return;
        };
        if old.has_unread_settings {
            self.notes.push(source.doubt(&format!(
                "capi2argo has settings in a ConfigMap or a Secret, so none were carried over. {MIGRATION}"
            )));
            return;
        }
        let settings = old.source_settings();
        if !settings.is_empty() {
            source
                .comments
                .push("These settings follow capi2argo's.".into());
        }
        source.settings.extend(settings);
        self.notes.push(source.doubt(
            "A new cluster gets no capi-to-argocd/* label, and labels such as topology.kubernetes.io/region \
             only if `labels.copy` names them.",
        ));
    }

    /// Gives a config that has no source, or no target, something to start from.
    fn fill_gaps(&mut self, request: &Request<'_>) {
        let is_cli = request.form == Form::Cli;
        let remote = |platform: &Platform, is_on| Part {
            is_on,
            ..Part::new(platform.kind, platform.purpose, request.connection.clone())
        };
        let [capi, _, imports] = &SOURCES;
        if request.sources.contains(&"files") || is_cli && self.sources.is_empty() {
            let purpose = "Each kubeconfig in this folder, under the name of its file.";
            let settings = vec![("path", json!(SOURCE_FOLDER))];
            self.sources.push(Part::new("files", purpose, settings));
        } else if self.sources.is_empty() {
            // The chart installs the CRD of ClusterImport.
            let has_imports = request.form == Form::Helm;
            self.sources.push(remote(
                if has_imports { imports } else { capi },
                has_imports,
            ));
        }
        if request.targets.contains(&"directory") || is_cli && self.targets.is_empty() {
            let purpose =
                "Argo CD's cluster Secret for each cluster, as a file. The files hold credentials.";
            let settings = vec![("path", json!(TARGET_FOLDER)), ("format", json!("argocd"))];
            self.targets.push(Part::new("directory", purpose, settings));
        } else if self.targets.is_empty() {
            self.targets.push(remote(&TARGETS[0], false));
        }
        for source in self
            .sources
            .iter_mut()
            .filter(|_| is_cli && request.is_local)
        {
            let hint = "For clusters on this machine, such as kind's, add `allowLoopback: true`.";
            source.comments.push(hint.into());
        }
        for (parts, noun) in [(&self.sources, "source"), (&self.targets, "target")] {
            if !parts.iter().any(|it| it.is_on) {
                self.notes
                    .push(format!("No {noun} is on, so edit the file first."));
            }
        }
    }
}

impl Part {
    fn new(kind: &'static str, purpose: &str, mut settings: Settings) -> Self {
        settings.insert(0, ("type", json!(kind)));
        Self {
            kind,
            comments: vec![purpose.into()],
            settings,
            is_on: true,
        }
    }

    fn namespace(&self) -> Option<&str> {
        let (_, value) = self.settings.iter().find(|(key, _)| *key == "namespace")?;
        value.as_str()
    }

    /// Puts the doubt into the file, and returns it as a note for the terminal.
    fn doubt(&mut self, doubt: &str) -> String {
        self.comments.push(doubt.into());
        if self.is_on {
            doubt.into()
        } else {
            format!("`{}` is commented out. {doubt}", self.kind)
        }
    }
}
