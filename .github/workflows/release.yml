name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  binary:
    name: ${{ matrix.host }}
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { host: linux-x64, runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { host: linux-arm64, runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { host: osx-x64, runner: macos-15-intel, target: x86_64-apple-darwin }
          - { host: osx-arm64, runner: macos-15, target: aarch64-apple-darwin }
          - { host: win-x64, runner: windows-2025, target: x86_64-pc-windows-msvc, suffix: .exe }
          - { host: win-arm64, runner: windows-11-arm, target: aarch64-pc-windows-msvc, suffix: .exe }
    env:
      TARGET: ${{ matrix.target }}
      BINARY: target/${{ matrix.target }}/release/ilweave${{ matrix.suffix }}
      CARGO_PROFILE_RELEASE_STRIP: symbols
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install stable --profile minimal --target "$TARGET" --no-self-update
      - name: Link the C library in, so that the binary needs nothing installed
        if: runner.os != 'macOS'
        run: echo 'RUSTFLAGS=-C target-feature=+crt-static' >> "$GITHUB_ENV"
      - run: cargo +stable build --release --locked --package ilweave --target "$TARGET"
      - name: Check the version against the tag
        if: github.ref_type == 'tag'
        run: test "$("$BINARY" --version)" = "ilweave ${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.host }}
          path: ${{ env.BINARY }}
          if-no-files-found: error

  package:
    needs: binary
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: target/binaries
      - run: rustup toolchain install stable --profile minimal --no-self-update
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 6.0.x
      - run: cargo +stable xtask pack --binaries target/binaries --output target/dist
      - name: Archive each binary
        working-directory: target/binaries
        run: |
          for host in *; do
            chmod +x "$host"/ilweave*
            cp ../../LICENSE "$host"
            case "$host" in
              win-*) zip --junk-paths "../dist/ilweave-$host.zip" "$host"/* ;;
              *) tar --create --gzip --file "../dist/ilweave-$host.tar.gz" --directory "$host" ilweave LICENSE ;;
            esac
          done
          cd ../dist
          sha256sum ilweave-* *.nupkg > SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: target/dist
          if-no-files-found: error

  try:
    name: Try the package on ${{ matrix.runner }}
    needs: package
    runs-on: ${{ matrix.runner }}
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025, windows-11-arm]
    steps:
      - uses: actions/setup-dotnet@v4
        with:
          dotnet-version: 10.0.x
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: dist
      - run: |
          dotnet new nugetconfig
          dotnet nuget add source dist --name dist --configfile nuget.config
          dotnet new console --language 'F#' --output App
          package=$(echo dist/ILWeave.MSBuild.*.nupkg)
          version=${package#dist/ILWeave.MSBuild.}
          dotnet add App package ILWeave.MSBuild --version "${version%.nupkg}"
          dotnet publish App --output published --property:ILWeaveApplication=true
          test -f App/obj/Release/net10.0/ilweave/application/FSharp.Core.dll
          dotnet published/App.dll
          dotnet tool install ilweave --create-manifest-if-needed --version "${version%.nupkg}"
          dotnet ilweave verify App --run

  draft:
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: dist
      - run: gh release create "$GITHUB_REF_NAME" dist/* --draft --generate-notes --verify-tag
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
