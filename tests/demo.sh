#!/bin/bash
# Attaches a daemon on a temporary store to a simulated phone, and asks it questions during the
# recording and after it. Takes the programs from $BUILD (default: build).
set -euo pipefail

readonly SERIAL=SIM0001 SECONDS_BETWEEN_STEPS=2.5
PATH=$(realpath -m "${BUILD:-build}"):$PATH

fail() {
	echo "demo: $*" >&2
	exit 1
}

clean_up() {
	local running
	mapfile -t running < <(jobs -pr)
	if ((${#running[@]})); then
		kill "${running[@]}" 2>/dev/null || true
	fi
	wait
	rm -rf "$folder"
}

styled() {
	if [[ -t 1 && -z ${NO_COLOR:-} ]]; then
		printf '\033[%sm%s\033[0m\n' "$1" "$2"
	else
		printf '%s\n' "$2"
	fi
}

heading() {
	echo
	styled 1 "# $1"
}

show_command() {
	styled 36 "\$ $1"
}

# control HEADING ARGUMENT...
control() {
	heading "$1"
	shift
	show_command "gtracectl $*"
	gtracectl "$@"
}

# ask HEADING <<<SQL
ask() {
	local sql
	sql=$(cat)
	heading "$1"
	show_command "gtracectl sql \"${sql//$'\n'/$'\n    '}\""
	gtracectl sql "$sql"
}

start_daemon() {
	heading "Start a daemon on an empty store"
	show_command "export GTRACE_SOCKET=$GTRACE_SOCKET"
	show_command "gtraced --store $folder/store --socket \$GTRACE_SOCKET &"
	gtraced --store "$folder/store" --socket "$GTRACE_SOCKET" 2>"$folder/log" &
	local daemon=$!
	for _ in {1..200}; do
		gtracectl status &>/dev/null && return
		kill -0 "$daemon" 2>/dev/null || break
		sleep 0.05
	done
	fail "gtraced did not start: $(cat "$folder/log")"
}

plug_in_phone() {
	local simulate=(gtrace-sim --adb-server 0 --device "$SERIAL") address

	heading "Plug a simulated phone into a simulated adb server, on a free port"
	show_command "${simulate[*]} &"
	mkfifo "$folder/address"
	"${simulate[@]}" >"$folder/address" &
	read -r address <"$folder/address" || fail "the simulated adb server did not start"
	# These would lead to another server, or to another device.
	unset ADB_SERVER_SOCKET ANDROID_ADB_SERVER_ADDRESS ANDROID_SERIAL
	export ANDROID_ADB_SERVER_PORT=${address#tcp:}
	show_command "export ANDROID_ADB_SERVER_PORT=$ANDROID_ADB_SERVER_PORT"
}

record_and_watch() {
	control "Attach, and record everything that the phone offers" attach "adb:$SERIAL" --name phone
	sleep "$SECONDS_BETWEEN_STEPS"

	control "It is recording" status
	ask "The busiest threads of the last second" <<-'SQL'
		SELECT thread.name, count(*) AS runs, round(sum(dur) / 1e6, 1) AS cpu_ms
		FROM sched JOIN thread USING (utid)
		WHERE ts > trace_end() - 1000000000 AND dur > 0 AND NOT is_idle
		GROUP BY utid ORDER BY cpu_ms DESC LIMIT 5
	SQL

	sleep "$SECONDS_BETWEEN_STEPS"
	control "Stop recording" detach phone
}

explore() {
	ask "CPU time by process" <<-'SQL'
		SELECT process.name, count(DISTINCT utid) AS threads, round(sum(dur) / 1e6, 1) AS cpu_ms
		FROM sched JOIN thread USING (utid) JOIN process USING (upid)
		WHERE dur > 0 AND NOT is_idle
		GROUP BY upid ORDER BY cpu_ms DESC LIMIT 5
	SQL
	ask "Wakeup latency: which threads wait longest for a CPU?" <<-'SQL'
		SELECT thread.name, count(*) AS wakeups, round(avg(dur) / 1e3) AS mean_us,
		       max(dur) / 1000 AS worst_us
		FROM thread_state JOIN thread USING (utid)
		WHERE state = 'R' AND waker_utid IS NOT NULL AND dur >= 0
		GROUP BY utid HAVING wakeups >= 100 ORDER BY mean_us DESC LIMIT 5
	SQL
	ask "GPU time by process and stage (a Surface contains its other stages)" <<-'SQL'
		SELECT process.name, gpu_slice.name AS stage, count(*) AS stages,
		       round(sum(dur) / 1e6, 1) AS gpu_ms
		FROM gpu_slice JOIN process USING (upid)
		WHERE gpu_slice.name != 'vkQueueSubmit'
		GROUP BY upid, stage ORDER BY gpu_ms DESC LIMIT 6
	SQL
	ask "Vulkan device memory: one of these apps leaks" <<-'SQL'
		SELECT process.name, sum(operation = 'CREATE') AS allocations,
		       sum(operation = 'DESTROY') AS frees, round(sum(memory_size) / 1e6, 1) AS allocated_mb,
		       sum(operation = 'CREATE') - sum(operation = 'DESTROY') AS still_held
		FROM vulkan_memory_allocations JOIN process USING (upid)
		WHERE source = 'GPU_DEVICE_MEMORY'
		GROUP BY upid ORDER BY still_held DESC
	SQL
	ask "The slowest frames" <<-'SQL'
		SELECT process.name, round((ts - trace_start()) / 1e9, 3) AS at_s,
		       round(dur / 1e6, 1) AS frame_ms, jank_type
		FROM actual_frame_timeline_slice JOIN process USING (upid)
		WHERE jank_type != 'None'
		ORDER BY dur DESC LIMIT 5
	SQL
}

for program in gtraced gtracectl gtrace-sim; do
	[[ -x ${BUILD:-build}/$program ]] || fail "${BUILD:-build}/$program is missing: run 'make demo'"
done
folder=$(mktemp -d -t gtrace-demo.XXXXXX)
trap clean_up EXIT
export GTRACE_SOCKET=$folder/socket

plug_in_phone
start_daemon
record_and_watch
explore
control "Is anything wrong with the recording?" doctor
