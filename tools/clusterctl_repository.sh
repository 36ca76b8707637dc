#!/bin/sh
# Lays the Cluster API provider out as a local repository for clusterctl: clusterctl_repository.sh FOLDER
set -eu
root="$(cd "$(dirname "$0")/.." && pwd)"
files="$root/infra/clusterctl"
version="$(sed -n 's/^version = "\(.*\)"$/\1/p' "$root/Cargo.toml")"
mkdir -p "$1"
cd "$1"
provider=infrastructure-terraform-cloud

mkdir -p "$provider/v$version" $provider/v0.0.1
cp "$files"/*.yaml "$provider/v$version"
# For Cluster API up to 1.10, whose references name a version where the later ones name a group.
cp "$files/metadata.yaml" "$files/infrastructure-components.yaml" $provider/v0.0.1
sed -e 's|cluster.x-k8s.io/v1beta2|cluster.x-k8s.io/v1beta1|' -e 's|apiGroup: \([^,]*\),|apiVersion: \1/v1alpha1,|' \
  -e 's|deletion: {nodeDeletionTimeoutSeconds: \([0-9]*\)}|nodeDeletionTimeout: \1s|' \
  "$files/cluster-template.yaml" > $provider/v0.0.1/cluster-template.yaml

cat > clusterctl.yaml <<END
providers:
  - name: terraform-cloud
    type: InfrastructureProvider
    url: "$PWD/$provider/latest/infrastructure-components.yaml"
END
