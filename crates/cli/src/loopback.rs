//! Which hosts stand for this machine.

use url::Host;

/// The fleet page answers under exactly these, so it takes no further name, such as `x.localhost`.
pub(crate) fn is_loopback(host: &Host) -> bool {
    match host {
        Host::Domain(name) => name == "localhost",
        Host::Ipv4(ip) => ip.is_loopback(),
        Host::Ipv6(ip) => ip.is_loopback(),
    }
}
