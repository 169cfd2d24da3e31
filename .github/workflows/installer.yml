# Not yet run on GitHub: this file has only been checked with actionlint.
name: Installer

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    name: Build the installers (Linux)
    runs-on: ubuntu-24.04
    # Debian's NSIS can make 64-bit installers.
    container: python:3.11-bookworm
    timeout-minutes: 45
    outputs:
      machines: ${{ steps.built.outputs.machines }}
    steps:
      - uses: actions/checkout@v4
      - name: Check that the tag names the version in pyproject.toml
        if: github.ref_type == 'tag'
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" pyproject.toml
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
          micromamba-binary-path: /usr/local/bin/micromamba
      - run: apt-get update -qq && apt-get install -y -qq nsis
      - run: python scripts/build_installer.py
      - name: Name a machine for each installer that was built
        id: built
        working-directory: dist
        run: |
          sha256sum -- *.exe > SHA256SUMS.txt
          machines='{"os": "windows-2025", "arch": "x64"}'
          if grep -q arm64 SHA256SUMS.txt; then machines="$machines"', {"os": "windows-11-arm", "arch": "arm64"}'; fi
          echo "machines=[$machines]" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: installers
          path: dist/
          if-no-files-found: error

  try:
    name: Install, use and remove it (${{ matrix.arch }})
    needs: build
    strategy:
      fail-fast: false
      matrix:
        include: ${{ fromJSON(needs.build.outputs.machines) }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 20
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: installers
      - shell: pwsh
        env:
          ARCH: ${{ matrix.arch }}
          ONNXSCOPE_HOME: ${{ github.workspace }}\home
        run: |
          $PSNativeCommandUseErrorActionPreference = $true
          $folder = "$env:RUNNER_TEMP\Mes outils é"
          $model = "$folder\python\Lib\site-packages\onnxscope\resources\samples\frame_warp.onnx"
          function Install($arguments) {
            $setup = Start-Process (Get-Item "onnxscope-*-$env:ARCH.exe").FullName $arguments -Wait -PassThru
            if ($setup.ExitCode) { throw "The installer ended with status $($setup.ExitCode)." }
          }
          Install "/S /D=$folder"
          & "$folder\bin\onnxscope.exe" providers
          & "$folder\bin\onnxscope.exe" $model -p dml-predicted --screenshot window.png
          & "$folder\bin\onnxscope.exe" runtimes add ort
          Install /S # An upgrade, which must find the folder and keep the runtime.
          & "$folder\bin\onnxscope.exe" inspect $model -p cpu@ort
          & "$folder\bin\onnxscope.exe" providers --check -p cpu -o provider-check.md
          Start-Process "$folder\uninstall.exe" /S -Wait
          if (Test-Path $folder) { throw "The uninstaller left $folder." }
      - name: Keep what it showed and logged
        if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: tried-${{ matrix.arch }}
          path: |
            window.png
            provider-check.md
            home/*.log

  release:
    name: Draft the release
    if: github.ref_type == 'tag'
    needs: try
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: installers
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NOTES: The installers are not signed, so Windows warns before running them. SHA256SUMS.txt has their hashes.
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes "$NOTES" ./*.exe SHA256SUMS.txt
