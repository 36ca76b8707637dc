# docs/releasing.md describes the jobs and the settings that they need.
name: Release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  RELEASE_TAG: ${{ github.ref_name }}
  RELEASE_IMAGE: ${{ vars.RELEASE_REGISTRY }}/${{ github.repository }}
jobs:
  # The builds are slow, so a missing setting is reported before them.
  settings:
    runs-on: ubuntu-24.04
    permissions: {}
    steps:
      - if: vars.RELEASE_REGISTRY == ''
        run: echo "::error::Set the repository's variable RELEASE_REGISTRY." && exit 1
      - env:
          HAS_KEY: ${{ secrets.RELEASE_KEY != '' }}
        run: test "$HAS_KEY" = true || { echo "::error::Set the repository's secret RELEASE_KEY." && exit 1; }

  ci:
    needs: settings
    uses: ./.github/workflows/ci.yml

  # No job below restores a cache, so that nothing from another run gets into a release.
  build:
    needs: settings
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, targets: x86_64-unknown-linux-musl}
          - {runner: ubuntu-24.04-arm, targets: aarch64-unknown-linux-musl}
          - {runner: macos-15, targets: "aarch64-apple-darwin,x86_64-apple-darwin"}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - run: rustup toolchain install 1.95 --profile minimal --target ${{ matrix.targets }} && rustup default 1.95
      - if: runner.os == 'Linux'
        run: sudo apt-get update && sudo apt-get install --yes musl-tools
      - run: make dist STEPS=build
        env:
          CC_x86_64_unknown_linux_musl: musl-gcc
          CC_aarch64_unknown_linux_musl: musl-gcc
      - uses: actions/upload-artifact@v4
        with: {name: "built-${{ matrix.runner }}", path: target/dist/built, if-no-files-found: error}

  package:
    needs: build
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {pattern: built-*, merge-multiple: true, path: target/dist/built}
      - run: make dist STEPS=package
      - run: make dist STEPS=sign
        env:
          RELEASE_KEY: ${{ secrets.RELEASE_KEY }}
          RELEASE_KEY_PASSPHRASE: ${{ secrets.RELEASE_KEY_PASSPHRASE }}
      - uses: actions/upload-artifact@v4
        with: {name: dist, path: target/dist, if-no-files-found: error}

  install:
    needs: package
    strategy:
      matrix:
        # The other tests need an API server or further programs, which are pinned for Linux on x86-64.
        include:
          - {runner: ubuntu-24.04, only: ""}
          - {runner: ubuntu-24.04-arm, only: cli functions}
          - {runner: macos-15, only: cli}
          - {runner: macos-15-intel, only: cli}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/setup-python@v5
        with: {python-version: "3.12"}
      - uses: actions/download-artifact@v4
        with: {name: dist, path: target/dist}
      - name: Allow the user namespaces in which the image runs
        if: matrix.only == ''
        run: sudo sysctl --write kernel.apparmor_restrict_unprivileged_userns=0
      - run: make test-release ONLY="${{ matrix.only }}"

  push:
    needs: [ci, install]
    runs-on: ubuntu-24.04
    permissions:
      contents: read
      packages: write
    steps:
      - uses: actions/checkout@v4
        with: {persist-credentials: false}
      - uses: actions/download-artifact@v4
        with: {name: dist, path: target/dist}
      - run: docker login "$REGISTRY" --username "$REGISTRY_USER" --password-stdin <<< "$REGISTRY_PASSWORD"
        env:
          REGISTRY: ${{ vars.RELEASE_REGISTRY }}
          REGISTRY_USER: ${{ vars.RELEASE_REGISTRY_USER || github.actor }}
          REGISTRY_PASSWORD: ${{ vars.RELEASE_REGISTRY_USER == '' && github.token || secrets.RELEASE_REGISTRY_PASSWORD }}
      - run: HELM_REGISTRY_CONFIG="$HOME/.docker/config.json" make dist STEPS=push

  # Last, since the release's files name the image.
  release:
    needs: push
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with: {name: dist, path: dist}
      - run: |
          image="$(cat dist/image-name)"
          gh release create "$RELEASE_TAG" dist/assets/* --verify-tag --prerelease="$IS_PRERELEASE" --generate-notes \
            --notes "The image is \`$image:${RELEASE_TAG#v}\`, and the chart is \`oci://$image/charts/rollcall\`."
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
          IS_PRERELEASE: ${{ contains(github.ref_name, '-') }}
