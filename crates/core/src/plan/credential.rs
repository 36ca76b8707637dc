//! Which credential a target gets, and which one the record keeps.

use jiff::{SignedDuration, Timestamp};

use super::{Auth, Facts, Need, Render, TargetFacts, TargetPolicy};
use crate::names::fingerprint;
use crate::{
    Access, CloudIdentity, Credential, CredentialKind, Entry, EventReason, Issued, Problem, Reason, Record, Result,
    Variables,
};

/// Secrets Manager keeps about 100 versions of the last day. This pace makes at most 72.
const SHORT_LIVED_PACE: SignedDuration = SignedDuration::from_mins(20);
const FIRST_GENERATION: &str = "0";

pub(super) enum Choice {
    Copied(Option<Credential>),
    /// With the failure of a renewal, while the old token still works.
    Issued(Issued, Option<Problem>),
    /// The plan has asked for a token.
    Pending,
}

pub(super) fn choose(
    facts: &Facts<'_>,
    target: &TargetFacts<'_>,
    access: &Access,
    variables: &Variables,
    own: Option<&Entry>,
    needs: &mut Vec<Need>,
) -> Result<Choice> {
    if target.policy.auth == Auth::Auto || target.renderer.accepts().is_empty() {
        return copied(target.renderer, target.policy, &access.credential, variables, facts.now).map(Choice::Copied);
    }
    if !target.renderer.accepts().contains(&CredentialKind::Token) {
        return Err(Reason::IssueFailed.because("the target, as configured, takes no token"));
    }
    if access.endpoint.server.contains("/k8s/clusters/") {
        return Err(Reason::IssueFailed.because("the server is a proxy that does not pass ServiceAccount tokens on"));
    }
    let terms = target.policy.service_account.fingerprint(&access.endpoint);
    let stored = facts.record.and_then(|record| record.issued.get(target.name));
    let rotation = facts.command_for(EventReason::Rotate, target.name).map(|command| fingerprint([command.to_json()]));
    let current = stored.map_or(FIRST_GENERATION, |issued| &issued.generation);
    let generation = rotation.clone().unwrap_or_else(|| current.into());
    // An entry that is ahead of the record shows a lagging read, whose token may be revoked.
    let entry_renew = own.and_then(|entry| entry.mark.as_ref()?.renew);
    let usable = stored.filter(|it| it.terms == terms && facts.now < it.expires && entry_renew <= Some(it.renew));
    if let Some(issued) = usable.filter(|it| it.generation == generation && facts.now < it.renew) {
        return Ok(Choice::Issued(issued.clone(), None));
    }
    match (facts.inquiries.tokens.get(target.name), usable) {
        (Some(Ok(issued)), _) => {
            let revoking = rotation.is_some() || stored.is_some_and(|old| old.revoking);
            Ok(Choice::Issued(Issued { revoking, ..issued.clone() }, None))
        }
        (Some(Err(problem)), Some(old)) => Ok(Choice::Issued(old.clone(), Some(problem.clone()))),
        (Some(Err(problem)), None) => Err(problem.clone()),
        (None, _) => {
            needs.push(Need::Token { target: target.name.into(), generation, terms });
            Ok(Choice::Pending)
        }
    }
}

/// The source's credential in a form that lasts and that the target can use.
pub(super) fn copied(
    renderer: &dyn Render,
    policy: &TargetPolicy,
    credential: &Credential,
    variables: &Variables,
    now: Timestamp,
) -> Result<Option<Credential>> {
    if renderer.accepts().is_empty() {
        return Ok(None);
    }
    if !renderer.accepts().contains(&credential.kind()) {
        return Err(
            Reason::CredentialUnsupported.because(format!("the target cannot use the cluster's {}", credential.kind()))
        );
    }
    if credential.is_short_lived(now) {
        return Err(Reason::CredentialShortLived.because("the cluster's token lasts less than 12 hours"));
    }
    if let Some(expired) = credential.expires().filter(|expires| *expires <= now) {
        return Err(Reason::CredentialExpired.because(format!("the {} expired at {expired:.0}", credential.kind())));
    }
    let Credential::Cloud { identity: CloudIdentity::Eks { cluster, region, .. }, .. } = credential else {
        return Ok(Some(credential.lasting()));
    };
    // Never the kubeconfig's own role: its author would choose what the target assumes.
    let role = policy.eks_role_arn.as_ref().map(|template| template.render(variables)).transpose()?;
    let identity = CloudIdentity::eks(cluster, region.as_deref(), role.as_deref())
        .map_err(|_| Reason::TemplateFailed.because("`eksRoleArn` does not give the ARN of a role"))?;
    Ok(Some(Credential::Cloud { identity, token: None }))
}

/// The source's credential, unless storing it would lose a working one or use up the store's versions.
pub(super) fn for_record(access: &Access, old: Option<&Record>, now: Timestamp) -> Credential {
    let new = access.credential.lasting();
    let stored = old.filter(|old| old.endpoint == access.endpoint).and_then(|old| old.credential.as_ref());
    let keeps = |stored: &&Credential| match (stored.expires(), new.expires()) {
        (Some(then), Some(next)) if stored.is_short_lived(now) && new.is_short_lived(now) => {
            next.duration_since(then) < SHORT_LIVED_PACE
        }
        (then, Some(next)) => next <= now && then.is_none_or(|then| then > now),
        (_, None) => false,
    };
    stored.filter(keeps).cloned().unwrap_or(new)
}
