//! What a dry run of several clusters must add to their separate plans.

use std::collections::BTreeMap;

use super::rivals::Clash;
use crate::{Action, ClusterId, ClusterState, Outcome, canonical_server};

/// Refuses the new entries that another of these clusters would get first.
///
/// A dry run stores no claims, so the planner cannot see that two new clusters want one name. As in
/// a real contest between equals, the lower id wins.
pub fn forecast_conflicts(forecasts: &mut [Outcome]) {
    let mut in_order: Vec<&mut Outcome> = forecasts.iter_mut().collect();
    in_order.sort_by(|one, other| one.id.cmp(&other.id));
    let mut winners: BTreeMap<(String, Clash, String), ClusterId> = BTreeMap::new();
    for outcome in in_order {
        let (Some(name), Some(server)) = (&outcome.name, &outcome.server) else {
            continue;
        };
        for target in outcome
            .targets
            .iter_mut()
            .filter(|target| target.action == Action::Create)
        {
            let claims = [
                (target.target.clone(), Clash::Name, name.clone()),
                (
                    target.target.clone(),
                    Clash::Server,
                    canonical_server(server),
                ),
            ];
            match claims.iter().find_map(|claim| winners.get_key_value(claim)) {
                Some(((_, clash, _), winner)) => {
                    let why = format!(
                        "`{winner}` wants the same {clash}, and only one of the two can have it"
                    );
                    target.action = Action::None;
                    let mut problem = clash.reason().because(why);
                    problem.complete_commands(&outcome.id, Some(&target.target));
                    target.problem = Some(problem);
                    outcome.state = ClusterState::Rejected;
                }
                None => winners.extend(claims.map(|claim| (claim, outcome.id.clone()))),
            }
        }
    }
}
