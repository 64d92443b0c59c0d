#!/bin/sh
# Downloads a release of Afterword, checks its SHA-256 sum, installs it, and runs `afterword setup` with the given arguments.
# Run a later release's to upgrade. It installs with uv if that is there, and otherwise into a venv of its own.
# AFTERWORD_RELEASE_URL names the folder with the release's files, PYTHON the interpreter, AFTERWORD_VENV the venv
# and AFTERWORD_BIN the command's folder.

# In braces, so that a script whose own download was cut off runs nothing.
{
  set -eu

  # scripts/release fills this in.
  released_at=''

  url=${AFTERWORD_RELEASE_URL:-$released_at}
  venv=${AFTERWORD_VENV:-$HOME/.local/share/afterword-venv}
  bin=${AFTERWORD_BIN:-$HOME/.local/bin}
  # uv notes where a tool came from, and `uv tool upgrade --all` fails if that file is gone.
  wheels=${XDG_CACHE_HOME:-$HOME/.cache}/afterword/wheels

  has() { command -v "$1" >/dev/null; }

  fail() {
    printf '%s\n' "$*" >&2
    exit 1
  }

  check_system() {
    case $(uname -s) in
      MINGW* | MSYS* | CYGWIN*) fail "Native Windows is not supported. Run this inside WSL2." ;;
    esac
    [ -n "$url" ] || fail "This copy is not from a release. Set AFTERWORD_RELEASE_URL, or in a clone run scripts/install."
    has git || fail "Afterword needs git. Install it, and run this again."
    has curl || fail "This needs curl to download the release. Install it, and run this again."
    has sha256sum || has shasum || fail "This needs sha256sum or shasum to check the download."
  }

  download() {
    curl --fail --silent --show-error --location --proto-redir =https --output "$work/$1" --url "${url%/}/$1" ||
      fail "${url%/}/$1 could not be downloaded, so nothing was installed. Check the address, and try again."
  }

  sum_of() {
    if has sha256sum; then sha256sum; else shasum -a 256; fi <"$1" | cut -d ' ' -f 1
  }

  # Sets $wheel to the path of the release's wheel, once its sum is right.
  fetch_wheel() {
    download SHA256SUMS
    line=$(grep -E '^[0-9a-f]{64}  afterword-[0-9A-Za-z.+]+-py3-none-any\.whl$' "$work/SHA256SUMS" | head -n 1)
    [ -n "$line" ] || fail "${url%/}/SHA256SUMS has no sum for Afterword's wheel, so nothing was installed."
    name=${line##* }
    download "$name"
    [ "$(sum_of "$work/$name")" = "${line%% *}" ] ||
      fail "$name does not have the sum in SHA256SUMS, so nothing was installed. It was cut off or changed: try again."
    mkdir -p "$wheels"
    wheel=$wheels/$name
    mv -f "$work/$name" "$wheel"
  }

  install_with_uv() {
    # ONNX Runtime, and so search by meaning, has no build for Python 3.15, and on some Macs none for 3.14.
    if [ "$(uname -s)" = Darwin ]; then pythons='>=3.11,<3.14'; else pythons='>=3.11,<3.15'; fi
    echo "Installing $name with uv ..."
    UV_TOOL_BIN_DIR=$bin uv tool install --quiet --force --reinstall-package afterword --compile-bytecode \
      --python "${PYTHON:-$pythons}" "$wheel"
  }

  make_venv() {
    # Those with which every platform has search by meaning go first.
    for python in ${PYTHON:+"$PYTHON"} python3.13 python3.12 python3.11 python3.14 python3 python3.15; do
      "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null || continue
      # Only a venv is ever cleared.
      if [ -f "$venv/pyvenv.cfg" ]; then clear=--clear; else clear=; fi
      "$python" -m venv $clear "$venv" || fail "$python cannot make a venv. Install uv, or on Debian and Ubuntu python3-venv."
      return
    done
    fail "Afterword needs uv, or Python 3.11 or newer. Install one of them, or name a Python in PYTHON."
  }

  install_with_pip() {
    "$venv/bin/python" -c 'import pip' 2>/dev/null || make_venv
    echo "Installing $name into $venv ..."
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --upgrade --upgrade-strategy eager "$wheel"
    # pip passes over a wheel whose version is there already, though that may be a build of another commit.
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check --force-reinstall --no-deps "$wheel"
    mkdir -p "$bin"
    ln -sf "$venv/bin/afterword" "$bin/afterword"
  }

  check_system
  work=$(mktemp -d)
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT TERM
  fetch_wheel
  # An install that is there is upgraded in place.
  if has uv && [ ! -e "$venv/bin/afterword" ]; then install_with_uv; else install_with_pip; fi
  case ":$PATH:" in
    *":$bin:"*) ;;
    *) printf 'The command is %s/afterword. Add that folder to your PATH.\n\n' "$bin" ;;
  esac
  # After `curl | sh`, the input is this script, so setup's questions are answered at the terminal.
  if [ ! -f "$0" ] && (: </dev/tty) 2>/dev/null; then
    "$bin/afterword" setup "$@" </dev/tty
  else
    "$bin/afterword" setup "$@"
  fi
  exit
}
