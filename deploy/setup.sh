#!/usr/bin/env bash
# Install dynvcg on one node, in ~/.dynvcg/venv. `ray up` runs this, after copying the checkout.
#
#   setup.sh head [PACKAGE...]   choose the version of every library, and add these packages
#   setup.sh worker              install the versions that the head chose
set -euo pipefail

python=3.11.7  # Ray needs the same Python on all nodes, to the last digit
uv_version=0.14.0
role=$1
shift
cd ~/.dynvcg

# `ray up`, `ray exec` and `ray down` read ~/.bashrc, and look for `ray` on the path.
path='export PATH=~/.dynvcg/venv/bin:$PATH'
grep -qsxF "$path" ~/.bashrc || printf '\n%s\n' "$path" >>~/.bashrc

# `ray up` copies files, but never deletes any. So each setup gives all source files one old date,
# and the next copy resets the date of those that still exist. The head's date differs from the
# workers', because workers are copied from the head.
[[ $role == head ]] && old=1000000000 || old=1100000000
if [[ $(date -r source/pyproject.toml +%s) != "$old" ]]; then  # or nothing new has been copied
  find source -type f \( -name '*.pyc' -o -newermt "@$((old - 1))" ! -newermt "@$old" \) -delete
  find source -type d -empty -delete
  find source -type f -exec touch -d "@$old" {} +
fi

if [[ -L venv ]]; then
  echo "Leaving your own environment, $(readlink venv), as it is."
  exit
fi

export PATH=$PATH:$PWD/uv
if ! command -v uv >/dev/null; then
  curl -LsSf "https://astral.sh/uv/$uv_version/install.sh" | UV_UNMANAGED_INSTALL=$PWD/uv sh
fi
[[ $(venv/bin/python -V 2>&1) == "Python $python" ]] || uv venv --clear --python "$python" venv

export VIRTUAL_ENV=$PWD/venv UV_COMPILE_BYTECODE=1
if [[ $role == head ]]; then
  printf '%s\n' "$@" | uv pip compile --quiet source/pyproject.toml - --output-file versions.txt
fi
uv pip install --requirements versions.txt
uv pip install --no-deps --reinstall ./source
