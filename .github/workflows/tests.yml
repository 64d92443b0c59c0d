name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: tests-${{ github.ref }}
  cancel-in-progress: true

jobs:
  everything:
    name: Linux, with agents, services and linters
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Install the shells whose completion is tested
        run: sudo apt-get update -q && sudo apt-get install -qy --no-install-recommends zsh fish
      - name: Allow the user namespaces that the agents run in
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
      - run: .venv/bin/python scripts/check-wheels

  platforms:
    name: ${{ matrix.os }}, Python ${{ matrix.python }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - {os: macos-15, python: "3.14"}
          - {os: macos-15-intel, python: "3.13"}
          - {os: ubuntu-24.04-arm, python: "3.12"}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      # Without CI, a test whose programs are missing skips: those with real agents, PostgreSQL or Chromium.
      - name: Run the tests, with every way to install
        run: env -u CI PYTHON=python scripts/test -q -m "not agents and not more_agents"

  image:
    name: Docker image
    runs-on: ubuntu-24.04
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: docker build --tag afterword .
      - name: Start it, and wait until it is healthy
        run: |
          docker run --detach --name afterword afterword
          for _ in $(seq 60); do
            [ "$(docker inspect --format '{{.State.Health.Status}}' afterword)" = healthy ] && exit 0
            sleep 2
          done
          docker logs afterword
          exit 1
      - run: docker exec afterword afterword demo
