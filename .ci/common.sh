# What .ci/run and .ci/platforms share. Everything that they make goes in build-ci/.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
root=$PWD
work=$root/build-ci
unset PYTHONPATH
export PIP_DISABLE_PIP_VERSION_CHECK=1 CMAKE_GENERATOR=Ninja CMAKE_BUILD_PARALLEL_LEVEL=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# run_steps "ALL STEPS" [CHOSEN...]: calls the function step_NAME for each chosen step, or for all.
run_steps() {
  local all=$1 step
  shift
  for step in ${*:-$all}; do
    [[ " $all " == *" $step "* ]] || { echo "no step '$step'; the steps are: $all" >&2; exit 2; }
    echo "== $step (at $SECONDS s)"
    "step_$step"
  done
  echo "== passed in $SECONDS s"
}

apt_install() {
  (($(dpkg-query --show --showformat='${db:Status-Status}\n' "$@" 2>/dev/null | grep -cx installed) < $#)) || return 0
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

# Debian's own Python comes without venv and without its headers.
make_venv() {
  "${PYTHON:-python3}" -c 'import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")' 2>/dev/null ||
    apt_install python3-venv python3-dev
  "${PYTHON:-python3}" -m venv "$@"
}

# listed KEY...: the list under those keys in pyproject.toml, an item a line.
listed() {
  python -c '
import functools, sys, tomllib
print(*functools.reduce(dict.get, sys.argv[1:], tomllib.load(open("pyproject.toml", "rb"))), sep="\n")' "$@"
}

install_listed() {
  listed "$@" | pip install -q -r /dev/stdin
}

# Enters the venv, and gives it CMake and the build requirements, whose headers the plain CMake builds use.
use_tools() {
  [[ -x $work/venv/bin/pip ]] || make_venv "$work/venv"
  PATH=$work/venv/bin:$PATH
  pip install -q cmake ninja
  install_listed build-system requires
  site_packages=$(python -c 'import sysconfig; print(sysconfig.get_path("platlib"))')
}

# configure NAME [OPTION...]: a plain CMake build, with the tests, in build-ci/NAME.
configure() {
  cmake -S . -B "$work/$1" --log-level=WARNING -DCMAKE_PREFIX_PATH="$site_packages" -DPMBIP_TESTS=ON "${@:2}"
}

build_and_test() {
  cmake --build "$work/$1" -- --quiet
  ctest --test-dir "$work/$1" --output-on-failure --no-tests=error -j "$CMAKE_BUILD_PARALLEL_LEVEL"
}
