#!/usr/bin/env bash
# Everything that needs a real GPU, in under ten minutes: the self-check, the tests,
# compute-sanitizer and the benchmarks. It installs nothing and needs no network: the `python` on
# PATH (or $PYTHON) must have the dependencies, and the test, bench and cuda12 or cuda13 extras.
#
#   benchmarks/gpu_check.sh             logs go to $OUT, or else to build/gpu_check
#   benchmarks/gpu_check.sh --emulated  the same steps at toy size on the emulator
set -u
cd "$(dirname "$0")/.."
python=${PYTHON:-python}
out=${OUT:-build/gpu_check}
export PYTHONPATH=$PWD${PYTHONPATH:+:$PYTHONPATH}
unset FASTMETA_BACKEND

case ${1:-} in
"")
    export FASTMETA_TEST_BACKENDS=cuda
    fastmeta=("$python" -m fastmeta)
    tests=(tests -k "([cuda or -cuda) and not emulated")
    workers=$(($(nproc) < 8 ? $(nproc) : 8))
    size=()
    ;;
--emulated)
    export FASTMETA_TEST_BACKENDS=cuda-emulated
    fastmeta=("$python" -m tests.cuda_harness fastmeta)
    tests=(tests/cuda/test_end_to_end.py -k "[cuda or -cuda")
    workers=1
    size=(--quick)
    ;;
*)
    echo "usage: $0 [--emulated]" >&2
    exit 2
    ;;
esac
mkdir -p "$out" || exit 2
: >"$out/summary.txt"

# step NAME SECONDS COMMAND...: a step that fails or hangs does not stop the others.
step() {
    local name=$1 limit=$2 start=$SECONDS outcome=passed
    shift 2
    timeout --kill-after=5 "$limit" "$@" >"$out/$name.log" 2>&1
    case $? in
    0) ;;
    124) outcome="FAILED: out of time" ;;
    *) outcome=FAILED ;;
    esac
    echo "$name $outcome ($((SECONDS - start)) s)" | tee -a "$out/summary.txt"
    [ "$outcome" = passed ] || tail -n 15 "$out/$name.log"
}

# Without a GPU, the later steps would skip everything and pass.
step self-check 150 "${fastmeta[@]}" info --check
if grep -q "cannot run on CUDA" "$out/self-check.log"; then exit 1; fi

# The sanitizers run beside the tests. Without CuPy's pool, each array has bounds of its own.
sanitizer=$(PATH=$PATH:/usr/local/cuda/bin command -v compute-sanitizer)
unpooled="import sys, cupy; cupy.cuda.set_allocator(None); from fastmeta.cli import main"
if [ "$FASTMETA_TEST_BACKENDS" != cuda ]; then
    step sanitizers 240 "$python" -m tests.cuda_harness.sanitize -q tests/cuda/test_kernels.py &
elif [ -n "$sanitizer" ]; then
    for tool in memcheck racecheck synccheck; do
        step "$tool" 240 "$sanitizer" --tool "$tool" --error-exitcode 1 --report-api-errors no \
            "$python" -c "$unpooled; sys.exit(main(['info', '--check']))" &
    done
else
    echo "compute-sanitizer FAILED: not on PATH (it is in the CUDA toolkit)" |
        tee -a "$out/summary.txt"
fi
step tests 240 "$python" -m pytest -q -n "$workers" "${tests[@]}"
wait

# They report only at their end, so they get all the time that is left.
step benchmarks $((SECONDS < 400 ? 590 - SECONDS : 190)) "$python" -m benchmarks "${size[@]}" gpu
echo "The logs are in $out."
! grep -q FAILED "$out/summary.txt"
