#!/bin/sh
# Runs the suites of a bundle that scripts/gpu-bundle made. Needs only sh and coreutils.
set -fu

usage() {
    cat <<'END'
Usage: run [OPTION...] [SUITE...]

Runs every suite, or those named, on cuda:0 and on the CPU device. Fails without a GPU.

  -d, --device DEVICE    only on this device: cpu or cuda:N
  -j, --jobs N           run N suites at once (default: 1)
  -t, --timeout SECONDS  the limit for each suite (default: its limit under CTest)
  -w, --wrap COMMAND     run each suite under COMMAND, which is split at spaces:
                         --wrap 'compute-sanitizer --error-exitcode 1'
  -l, --logs DIR         keep every suite's log in DIR
  -h, --help             show this text
END
}

refuse() {
    echo "run: $*" >&2
    exit 2
}

need_count() {
    case $2 in '' | 0* | *[!0-9]*) refuse "$1 needs a positive number, not '$2'" ;; esac
}

devices='cuda:0 cpu' num_jobs=1 limit='' wrapper='' logs='' names=''
while [ $# -gt 0 ]; do
    case $1 in
    -h | --help) usage && exit ;;
    -[djtwl] | --device | --jobs | --timeout | --wrap | --logs)
        [ $# -gt 1 ] || refuse "$1 needs a value"
        case $1 in
        -d | --device) devices=$2 ;;
        -j | --jobs) need_count "$1" "$2" && num_jobs=$2 ;;
        -t | --timeout) need_count "$1" "$2" && limit=$2 ;;
        -w | --wrap) wrapper=$2 ;;
        -l | --logs) logs=$2 ;;
        esac
        shift
        ;;
    -*) refuse "unknown option $1 (see --help)" ;;
    *) names="$names $1" ;;
    esac
    shift
done

here=$(dirname -- "$(realpath -- "$0")")
export VIPSHOME="$here" LIBHEIF_PLUGIN_PATH="$here/lib/libheif"
work=$(mktemp -d) || exit
trap 'rm -rf "$work"' EXIT
mkdir -p -- "${logs:=$work}" || exit

# Prints `DEVICE NAME TIMEOUT COMMAND...` for each run that was asked for.
plan() {
    for device in $devices; do
        case $device in cpu | cuda:[0-9]*) ;; *) refuse "'$device' is not cpu or cuda:N" ;; esac
        while read -r kind name rest; do
            [ "$kind" = "${device%:*}" ] || continue
            case "${names:- $name} " in *" $name "*) echo "$device $name $rest" ;; esac
        done <"$here/suites"
    done
}

# Prints a note if cmocka skipped single cases in this log.
note_skips() {
    while read -r line; do
        case $line in '[  SKIPPED ] '*' test(s), listed below:')
            line=${line%' test(s), listed below:'}
            printf ', %s of its cases skipped' "${line##* }"
            ;;
        esac
    done <"$1"
}

# run_suite DEVICE NAME TIMEOUT PROGRAM [ARGUMENT...]
run_suite() {
    device=$1 name=$2 seconds=${limit:-$3} log=$logs/${1%:*}.$2.log start=$(date +%s)
    shift 3
    for word; do
        case $word in bin/*) word=$here/$word ;; esac
        set -- "$@" "$word"
        shift
    done
    # shellcheck disable=SC2086 # The wrapper is a command and its arguments.
    WEIR_DEVICE=$device timeout -k 5 "$seconds" $wrapper "$@" </dev/null >"$log" 2>&1 &
    child=$!
    wait "$child" 2>/dev/null
    status=$? child=''
    case $status in
    0) verdict=passed note=$(note_skips "$log") ;;
    77) verdict=skipped note='' ;;
    124) verdict=FAILED note=', timed out' ;;
    *) verdict=FAILED note=", exit status $status" ;;
    esac
    printf '%-8s %-7s %-24s %3d s%s\n' "$verdict" "$device" "$name" $(($(date +%s) - start)) "$note"
    echo "$verdict" >"$work/$device.$name/verdict"
}

# Every worker walks the whole plan, and mkdir decides which of them takes a run.
worker() {
    child=''
    trap '[ -z "$child" ] || kill "$child"; exit 1' TERM
    while read -r device name rest; do
        # shellcheck disable=SC2086 # The rest of the line is several words.
        if mkdir "$work/$device.$name" 2>/dev/null; then run_suite "$device" "$name" $rest; fi
    done <"$work/plan"
}

plan >"$work/plan"
planned=" $(cut -d ' ' -f 2 "$work/plan" | tr '\n' ' ')"
for name in $names; do
    case $planned in *" $name "*) ;; *) refuse "there is no suite '$name' for $devices" ;; esac
done
[ -s "$work/plan" ] || refuse "there is no suite for $devices"

workers=''
trap 'kill $workers 2>/dev/null; wait; exit 130' HUP INT TERM
for _ in $(seq "$num_jobs"); do
    worker &
    workers="$workers $!"
done
wait

passed=0 failed=0 skipped=0 gpu='' gpu_runs=0
while read -r device name _; do
    verdict=$(cat "$work/$device.$name/verdict")
    case $verdict in
    passed) passed=$((passed + 1)) ;;
    skipped) skipped=$((skipped + 1)) ;;
    *)
        failed=$((failed + 1))
        printf '\n--- %s on %s ---\n' "$name" "$device"
        cat "$logs/${device%:*}.$name.log"
        ;;
    esac
    [ "$device" != cpu ] || continue
    gpu=$device gpu_log=$logs/cuda.$name.log
    [ "$verdict" = skipped ] || gpu_runs=$((gpu_runs + 1))
done <"$work/plan"

# A machine whose GPU is missing would otherwise look like a success.
if [ -n "$gpu" ] && [ "$gpu_runs" -eq 0 ]; then
    echo "FAILED   no suite ran on $gpu: $(head -n 1 "$gpu_log")"
    failed=$((failed + 1))
fi
echo "$passed passed, $failed failed, $skipped skipped"
[ "$failed" -eq 0 ]
