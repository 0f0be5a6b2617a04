#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a wheel and with `pip install git+file://`,
# and has each installation check a C host and a PyOpenCL host. Usage: installation.sh PYTHON
set -euo pipefail

python=$(realpath --no-symlinks "$(command -v "${1:-python3}")")
checkout=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CLSCOPE_CACHE=$scratch/cache PIP_DISABLE_PIP_VERSION_CHECK=1

git clone --quiet "$checkout" clone
"$python" -m pip wheel --quiet --no-deps --wheel-dir wheels ./clone
cp clone/examples/smooth/* .
rm -rf clone
cc -g smooth.c -o smooth -lOpenCL

expect_findings() {
    local status=0
    env/bin/clscope check --html page.html -- "$@" >output 2>report || status=$?
    if [ "$status" -ne 1 ] || ! grep -q 'smooth.cl:5:' report || ! grep -q data-race page.html; then
        echo "\`clscope check -- $*\` exited with $status, and said:"
        cat output report
        exit 1
    fi
}

"$python" -m venv env
for source in wheels/*.whl "git+file://$checkout"; do
    env/bin/pip install --quiet --no-compile "$source" pyopencl
    expect_findings ./smooth
    expect_findings env/bin/python smooth.py
    echo "works when installed from $source"
    env/bin/pip uninstall --quiet --yes clscope
done
