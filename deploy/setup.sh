#!/bin/sh
# Builds .venv from the lock file. `make` calls this whenever the lock file has changed.
set -eu
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}

if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
    echo "Countersign needs Python 3.11 or later. Name one, as in: make run PYTHON=python3.12" >&2
    exit 2
fi
echo "Setting up .venv. This happens once."
[ -x .venv/bin/pip ] || "$python" -m venv .venv

# uv installs the lock file several times as fast as pip, but reads none of pip's settings.
install() {
    UV_NATIVE_TLS=1 .venv/bin/uv pip install -q --python .venv/bin/python --compile-bytecode "$@" ||
        .venv/bin/pip install -q "$@"
}
.venv/bin/pip install -q --disable-pip-version-check "$(grep -o '^uv==[0-9.]*' deploy/requirements.lock)"
install -r deploy/requirements.lock
install --no-deps --no-build-isolation -e .
