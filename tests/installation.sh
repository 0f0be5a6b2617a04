#!/usr/bin/env bash
# Installs the last commit outside the checkout, from a wheel and with `pip install git+file://`,
# and has each installation check a C host and a PyOpenCL host. Then it tries the main commands on
# conda-forge's newest Python, if micromamba is there. Usage: installation.sh PYTHON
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

# conda-forge builds its Python for an old glibc, so it lacks parts of `os`, `signal` and `socket`.
# With no version given, it is also the newest Python that has been released.
if ! command -v micromamba >/dev/null; then
    if [ -n "${CLSCOPE_NO_SKIPS:-}" ]; then
        echo "no test may be skipped in CI: conda-forge's Python needs \`micromamba\`"
        exit 1
    fi
    echo "skipped: conda-forge's Python, which needs \`micromamba\`"
    exit 0
fi

expect_text() {
    local text=$1
    shift
    if ! env/bin/clscope "$@" </dev/null >output 2>&1 ||
        ! grep -q -- "$text" output || grep -qE 'Traceback|Warning:' output; then
        echo "\`clscope $*\` should have succeeded and said \`$text\`, but said:"
        cat output
        exit 1
    fi
}

rm -rf env
micromamba create --quiet --yes --prefix ./env --override-channels --channel conda-forge python pip
env/bin/python -m pip install --quiet --no-compile --root-user-action ignore wheels/*.whl
expect_findings ./smooth
expect_findings env/bin/python smooth.py

echo 'global int amount = 2; kernel void add(global int *a) { a[get_global_id(0)] += amount; }' >add.cl
cat >add.toml <<'SESSION'
format = 1
source = "add.cl"
options = "-cl-std=CL2.0"
variables.a = { count = 4 }
configurations.add = { kernel = "add", global = 4, expected.a = { fill = 2 } }
SESSION
expect_text 'planted fault was found' doctor
expect_text 'no errors' run add.toml
expect_text 'add.toml: 1 launch' profile add.toml
expect_text 'smooth.cl:18  smoothed' compile smooth.cl
# From Python 3.14, zstd comes from the standard library.
cc -g -Wl,--compress-debug-sections=zstd smooth.c -o compressed -lOpenCL
expect_text 'smooth.c:' where compressed main
echo "works on conda-forge's $(env/bin/python --version)"
