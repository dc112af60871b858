#!/usr/bin/env bash
# Installs the package into new environments outside the checkout, and trains in each:
#   run.sh sdist|wheel|git [TORCH ...]      such as: run.sh wheel torch==2.9.0 torch==2.13.0
# All the environments get the same artefact. `git` installs the last commit.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/../.." && pwd)
route=${1:?give the route: sdist, wheel or git}
shift
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
unset PYTHONPATH # Or pip could take the checkout for an installed copy.

case $route in
  sdist) python -m build --sdist --outdir dist "$checkout" >/dev/null && source=$(ls dist/*.tar.gz) ;;
  wheel) python -m build --outdir dist "$checkout" >/dev/null && source=$(ls dist/*.whl) ;;
  git) source=git+file://$checkout ;;
  *) echo "the route must be sdist, wheel or git" >&2 && exit 2 ;;
esac

for torch in "${@:-torch}"; do
  python -m venv --clear venv
  venv/bin/pip install -q --no-compile "$torch" "$source"
  venv/bin/python "$checkout/tests/install/train.py"
done
