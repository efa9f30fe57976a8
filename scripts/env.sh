# Sourced by the other scripts. `use_venv EXTRAS` makes .venv if need be, installs this checkout
# into it when pyproject.toml or the extras have changed, and puts it on the PATH.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)

use_venv() {
    local venv="$root/.venv" python="${PYTHON:-python3}"
    local stamp="$venv/installed-${1:-base}"
    if ! cmp -s "$root/pyproject.toml" "$stamp"; then
        "$python" -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || {
            echo "dynvcg needs Python 3.11 to 3.14; name one in PYTHON." >&2
            exit 1
        }
        echo "Setting up $venv" >&2
        [ -x "$venv/bin/pip" ] || "$python" -m venv "$venv"
        "$venv/bin/pip" install --quiet --editable "$root${1:+[$1]}" >&2
        cp "$root/pyproject.toml" "$stamp"
    fi
    export PATH="$venv/bin:$PATH"
}
