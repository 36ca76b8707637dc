//! The compressed list of a ResourceTracker. KubeVela's chart turns zstd on (kubevela/kubevela,
//! `charts/vela-core/values.yaml`), and gzip is the other type (kubevela/pkg,
//! `util/compression/types.go`).

use std::io::{self, Read};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::read::{GzEncoder, MultiGzDecoder};
use ruzstd::decoding::StreamingDecoder;
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use super::wire::{Compression, ManagedResource};

/// A tracker is at most 1.5 MB as it is stored, but could unpack to any size.
const MAX_BYTES: u64 = 64 << 20;

impl Compression {
    pub(super) fn is_used(&self) -> bool {
        !self.kind.is_empty()
    }

    /// The list without the cluster's resources, packed as before. `None` if it has none of them.
    pub(super) fn without_cluster(&self, cluster: &str) -> io::Result<Option<String>> {
        let packed = BASE64_STANDARD.decode(&self.data);
        let text = self.unpack(&packed.map_err(|_| io::Error::other("it is not base64"))?)?;
        // The parser's own words could quote a Secret that the tracker holds.
        let resources: Option<Vec<ManagedResource>> = serde_json::from_slice(&text)
            .map_err(|_| io::Error::other("it holds no list of resources"))?;
        let Some(kept) = without_cluster(resources, cluster) else {
            return Ok(None);
        };
        let text = serde_json::to_vec(&kept)?;
        let packed = self.pack(&text)?;
        // KubeVela could list no tracker at all if one did not unpack.
        if self.unpack(&packed)? != text {
            return Err(io::Error::other("it cannot be packed again"));
        }
        Ok(Some(BASE64_STANDARD.encode(packed)))
    }

    fn unpack(&self, packed: &[u8]) -> io::Result<Vec<u8>> {
        match self.kind.as_str() {
            "zstd" => read_all(StreamingDecoder::new(packed).map_err(io::Error::other)?),
            "gzip" => read_all(MultiGzDecoder::new(packed)),
            _ => Err(io::Error::other("its compression is neither zstd nor gzip")),
        }
    }

    fn pack(&self, text: &[u8]) -> io::Result<Vec<u8>> {
        match self.kind.as_str() {
            "zstd" => Ok(compress_to_vec(text, CompressionLevel::Fastest)),
            _ => read_all(GzEncoder::new(text, flate2::Compression::default())),
        }
    }
}

/// The resources of all other clusters. `None` if that is all of them.
pub(super) fn without_cluster(
    resources: Option<Vec<ManagedResource>>,
    cluster: &str,
) -> Option<Vec<ManagedResource>> {
    let mut resources = resources?;
    let count_before = resources.len();
    resources.retain(|resource| resource.cluster.as_deref() != Some(cluster));
    (resources.len() < count_before).then_some(resources)
}

fn read_all(reader: impl Read) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if reader.take(MAX_BYTES).read_to_end(&mut bytes)? as u64 == MAX_BYTES {
        return Err(io::Error::other("it unpacks to 64 MiB or more"));
    }
    Ok(bytes)
}
