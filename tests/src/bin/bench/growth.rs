//! What 3,000 clusters cost at a target, against 300: one `rollcall sync` from a folder.

use std::time::Duration;

use rollcall_tests::Install;
use rollcall_tests::growth::{Metered, Traffic, fleet};

use crate::row::Row;

const SMALL: usize = 300;
const LARGE: usize = 10 * SMALL;

struct Cost {
    traffic: Traffic,
    cpu: Duration,
}

/// The CPU time of all the children that have ended, to 10 ms. Linux only.
fn cpu_of_children() -> Duration {
    let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
    // After the program's name, `cutime` and `cstime` are the 14th and 15th fields. See proc(5).
    let (_, fields) = stat.rsplit_once(") ").unwrap();
    let ticks = fields.split(' ').skip(13).take(2);
    Duration::from_millis(ticks.map(|field| 10 * field.parse::<u64>().unwrap()).sum())
}

async fn sync_into(install: &mut Install, kind: &str, clusters: usize) -> Cost {
    let target = Metered::target_of(install, kind).await;
    let before = cpu_of_children();
    install.run(&["sync"]).await.expect(0);
    let cpu = cpu_of_children() - before;
    assert_eq!(target.platform.held().await.len(), clusters);
    Cost {
        traffic: target.take(),
        cpu,
    }
}

async fn measure(clusters: usize) -> [(&'static str, Cost); 4] {
    let mut install = fleet(clusters);
    install.env.insert("ROLLCALL_LOG", "info".into());
    let karpor = sync_into(&mut install, "karpor", clusters).await;
    // The records now list the target, so to them a new Argo CD is one that was emptied.
    let refill = sync_into(&mut install, "argocd", clusters).await;
    let mut first_sync = async |kind| {
        std::fs::remove_dir_all(install.path(".rollcall")).unwrap();
        sync_into(&mut install, kind, clusters).await
    };
    let argocd_api = first_sync("argocd_api").await;
    let kkp = first_sync("kkp").await;
    [
        ("refilling an emptied Argo CD", refill),
        ("first sync into Karpor", karpor),
        ("first sync into `argocd-api`", argocd_api),
        ("first sync into `kkp`", kkp),
    ]
}

fn row(what: &str, small: &Cost, large: &Cost) -> Row {
    let bytes = large.traffic.bytes as f64 / small.traffic.bytes as f64;
    let calls = large.traffic.calls as f64 / small.traffic.calls as f64;
    let cpu = large.cpu.div_duration_f64(small.cpu);
    let measured = format!(
        "{:.1} MB ({bytes:.1}x), {} calls ({calls:.1}x), {:.1?} of CPU ({cpu:.1}x)",
        large.traffic.bytes as f64 / 1e6,
        large.traffic.calls,
        large.cpu,
    );
    Row::new(format!("{what}, 3,000 clusters against 300"), measured)
}

pub(crate) async fn ten_times() -> Vec<Row> {
    let small = measure(SMALL).await;
    let large = measure(LARGE).await;
    let pairs = small.iter().zip(&large);
    pairs
        .map(|((what, small), (_, large))| row(what, small, large))
        .collect()
}
