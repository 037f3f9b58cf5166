# A tag vX.Y.Z publishes the image and the chart to this repository's package registry, and the binaries as a release.
name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+*"]

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  names:
    runs-on: ubuntu-24.04
    outputs:
      version: ${{ steps.names.outputs.version }}
      repository: ${{ steps.names.outputs.repository }}
    steps:
      - uses: actions/checkout@v5
      - name: Check that the tag, the crate and the chart have one version
        id: names
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          grep -qxF "version: $version" charts/kubewhy/Chart.yaml
          grep -qxF "appVersion: $version" charts/kubewhy/Chart.yaml
          echo "version=$version" >>"$GITHUB_OUTPUT"
          echo "repository=${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"
      - name: Check that the generated rules and dashboards are current
        run: |
          charts/refresh
          git add --intent-to-add charts dashboards
          git diff --exit-code

  binary:
    needs: names
    strategy:
      matrix:
        include:
          # The older Ubuntu, so that the binary runs on an older glibc.
          - {runner: ubuntu-22.04, platform: linux-amd64}
          - {runner: ubuntu-22.04-arm, platform: linux-arm64}
          - {runner: macos-15-intel, platform: darwin-amd64}
          - {runner: macos-15, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - name: Test and build
        run: |
          rustup toolchain install stable --profile minimal
          cargo +stable test --locked
          cargo +stable build --locked --release
      - name: Pack, with the name under which kubectl finds it as a plugin
        env:
          ARCHIVE: kubewhy-${{ needs.names.outputs.version }}-${{ matrix.platform }}.tar.gz
        run: |
          mkdir package
          cp target/release/kubewhy LICENSE README.md package/
          ln -s kubewhy package/kubectl-why
          tar -C package -czf "$ARCHIVE" kubewhy kubectl-why LICENSE README.md
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.platform }}
          path: kubewhy-*.tar.gz
          if-no-files-found: error

  # Each architecture builds on its own hardware, since compiling Rust under emulation is very slow.
  image:
    needs: [names, binary]
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, arch: amd64}
          - {runner: ubuntu-24.04-arm, arch: arm64}
    runs-on: ${{ matrix.runner }}
    permissions:
      contents: read
      packages: write
    env:
      IMAGE: ghcr.io/${{ needs.names.outputs.repository }}:${{ needs.names.outputs.version }}-${{ matrix.arch }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - name: Build, try and push
        run: |
          docker build --tag "$IMAGE" \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.revision=$GITHUB_SHA" .
          docker run --rm "$IMAGE" --version
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker push "$IMAGE"

  publish:
    needs: [names, image]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      VERSION: ${{ needs.names.outputs.version }}
      REPOSITORY: ${{ needs.names.outputs.repository }}
      RUNBOOKS: ${{ github.server_url }}/${{ github.repository }}/blob/${{ github.ref_name }}/docs/alerts.md
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      - uses: azure/setup-helm@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - name: Join the two images under one tag
        run: |
          image=ghcr.io/$REPOSITORY:$VERSION
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
      - name: Point the chart and the rules at that image and at this tag's runbooks
        run: |
          yq --inplace '.image.registry = "ghcr.io" | .image.repository = strenv(REPOSITORY)
            | .prometheus.rules.runbookUrl = strenv(RUNBOOKS)' charts/kubewhy/values.yaml
          sed "s|runbook: docs/alerts.md|runbook_url: $RUNBOOKS|" alerts/rules.yaml >dist/rules.yaml
      - name: Push the chart
        run: |
          helm lint --strict charts/kubewhy
          helm package charts/kubewhy --destination dist
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm push "dist/kubewhy-$VERSION.tgz" "oci://ghcr.io/${REPOSITORY%/*}/charts"
      - name: Create the release
        run: |
          cp dashboards/*.json dist/
          (cd dist && sha256sum -- *) >SHA256SUMS
          flags=(--verify-tag --generate-notes)
          [[ $VERSION != *-* ]] || flags+=(--prerelease)
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/* SHA256SUMS
