#!/usr/bin/env bash
# Everything that needs a real GPU. It installs nothing and needs no network: the `python` on PATH
# (or $PYTHON) needs fastmeta's dependencies, CuPy, pandas, pytest, pytest-xdist and hypothesis.
# PyTorch and JAX are used if they are there.
#
#   benchmarks/gpu_check.sh [--emulated] [STEP...]
#
#   aims        times each aim: by kernel, host against device, cold start; then the bus
#   tests       every test that takes a GPU, each kernel family against its CPU twin among them
#   sanitizers  compute-sanitizer's memcheck, racecheck and synccheck on every kernel family
#   peers       the benchmarks beside their peers, for docs/performance.md; needs pytest-benchmark
#
# The first three run by default. It stops after $LIMIT seconds (580); a step that was cut short can
# be run alone. Logs go to $OUT, or else to build/gpu_check. --emulated rehearses at toy size.
set -u -o pipefail
cd "$(dirname "$0")/.."
python=${PYTHON:-python}
out=${OUT:-build/gpu_check}
limit=${LIMIT:-580}
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH} PYTHONUNBUFFERED=1 FASTMETA_TEST_BACKENDS=cuda
unset FASTMETA_BACKEND

emulated=
if [ "${1:-}" = --emulated ]; then
    emulated=yes FASTMETA_TEST_BACKENDS=cuda-emulated
    shift
fi
[ $# -gt 0 ] || set -- aims tests sanitizers
for step; do
    case $step in
    aims | tests | sanitizers | peers) ;;
    *) echo "usage: $0 [--emulated] [aims] [tests] [sanitizers] [peers]" >&2 && exit 2 ;;
    esac
done
mkdir -p "$out" && : >"$out/summary.txt" && scratch=$(mktemp -d) || exit 2
trap 'rm -rf "$scratch"' EXIT
# An empty cache makes the first calls cold. The later steps reuse what those compiled.
export CUPY_CACHE_DIR=${CUPY_CACHE_DIR:-$scratch/cupy}

# run NAME SECONDS COMMAND...: within those seconds and the limit. A failure stops no other step.
run() {
    local name=$1 seconds=$2 start=$SECONDS status=124 outcome
    shift 2
    seconds=$((seconds < limit - SECONDS ? seconds : limit - SECONDS))
    if [ "$seconds" -gt 0 ]; then
        # On an interrupt, pytest still reports the failures that it has seen.
        timeout --signal=INT --kill-after=8 "$seconds" "$@" 2>&1 | tee "$out/$name.log"
        status=$?
    fi
    case $status in
    0) outcome=passed ;;
    124) outcome="FAILED: out of time" ;;
    *) outcome=FAILED ;;
    esac
    echo "$name $outcome ($((SECONDS - start)) s)" >>"$out/summary.txt"
    return $status
}

# The same, showing only the end of the log.
run_quietly() {
    run "$@" >/dev/null
    local lines=$(($? ? 25 : 1))
    [ ! -f "$out/$1.log" ] || tail -n $lines "$out/$1.log" | cut -c 1-160
}

aims() {
    run aims "$limit" "$python" -m benchmarks.gpu_aims
    grep -sE '^(AIM|BUS) ' "$out/aims.log" >>"$out/summary.txt"
}

tests() {
    local chosen=(tests -n $(($(nproc) < 16 ? $(nproc) : 16)))
    [ -z "$emulated" ] || chosen=(tests/cuda/test_foreign.py tests/selection/test_large.py)
    run_quietly tests "$1" env OMP_NUM_THREADS=2 \
        "$python" -m pytest -q -rfEs --tb=short -p tests.cuda_harness.gpu_only "${chosen[@]}"
}

sanitizers() {
    local tool sanitizer families=("$python" -m benchmarks.gpu_families)
    if [ -n "$emulated" ]; then
        run_quietly families "$limit" "${families[@]}"
    elif sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer); then
        for tool in memcheck racecheck synccheck; do
            run_quietly "$tool" "$limit" "$sanitizer" --tool "$tool" --error-exitcode 1 \
                --report-api-errors no "${families[@]}" &
        done
        wait
    else
        echo "sanitizers FAILED: compute-sanitizer, of the CUDA toolkit, is not on PATH" \
            >>"$out/summary.txt"
    fi
}

peers() {
    run peers "$limit" "$python" -m benchmarks ${emulated:+--quick} gpu
}

# Without a GPU, every step would only say so again.
if [ -z "$emulated" ]; then
    "$python" -c "import sys, fastmeta.backends.cuda.device as d; sys.exit(d.obstacle(0))" || exit 1
fi
while [ $# -gt 0 ]; do
    echo "== $1"
    # The tests leave 90 s for each step that follows them.
    "$1" $((limit - SECONDS - 90 * ($# - 1)))
    shift
done
echo "== summary (the logs are in $out)"
cat "$out/summary.txt"
! grep -q FAILED "$out/summary.txt"
