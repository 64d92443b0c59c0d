name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Build the wheel, install.sh and their sums
        run: RELEASE_URL="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$GITHUB_REF_NAME" scripts/release
      - name: Check that the tag is the package's version
        run: ls "dist/afterword-${GITHUB_REF_NAME#v}-py3-none-any.whl"
      - name: Install from these files, and run the demo
        working-directory: ${{ runner.temp }}
        run: |
          AFTERWORD_RELEASE_URL="file://$GITHUB_WORKSPACE/dist" sh "$GITHUB_WORKSPACE/dist/install.sh" --yes --no-model --no-service
          ~/.local/bin/afterword demo
      - uses: actions/upload-artifact@v6
        with:
          name: release
          path: dist/
          if-no-files-found: error

  # A job of its own, so that no dependency's code runs with the right to write.
  draft:
    needs: build
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          name: release
          path: dist
      - name: Attach the files to a draft release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft --verify-tag --notes "See CHANGELOG.md."
