#!/usr/bin/env bash
# run.sh BUILD SECONDS|short TARGET...: runs fuzz targets in turn, and counts their inputs.
set -euo pipefail

build=$1 length=$2
shift 2
declare -A short_runs=([block]=20000 [config]=30000 [consumer]=1000 [request]=5000 [stream]=3000 [views]=500)

# Stores go in memory, where a commit costs nothing.
TMPDIR=$(mktemp -d -p /dev/shm)
trap 'rm -rf "$TMPDIR"' EXIT
export TMPDIR FUZZ_TRACE=$build/trace UBSAN_OPTIONS=print_stacktrace=1
mkdir -p "$build/findings"

total=0
for target in "$@"; do
	if [[ $length == short ]]; then
		corpus=$TMPDIR/$target
		options=(-seed=1 "-runs=${short_runs[$target]}")
	else
		corpus=$build/corpus/$target
		options=("-max_total_time=$length")
	fi
	mkdir -p "$corpus"
	log=$build/$target.log
	if ! "$build/fuzz_$target" "${options[@]}" -max_len=4096 -timeout=60 -rss_limit_mb=4096 \
		-malloc_limit_mb=512 -print_final_stats=1 "-artifact_prefix=$build/findings/$target-" \
		"$corpus" "$build/seeds/$target" 2>"$log"; then
		grep -v '^#[0-9]' "$log" | tail -n 80 >&2
		echo "To see it again: FUZZ_TRACE=$FUZZ_TRACE $build/fuzz_$target FILE" >&2
		exit 1
	fi
	inputs=$(sed -n 's/^stat::number_of_executed_units: *//p' "$log")
	total=$((total + inputs))
	echo "$target: $inputs inputs"
done
echo "$total inputs in all, and no finding"
