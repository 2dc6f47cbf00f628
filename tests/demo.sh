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
	gtracectl status >/dev/null || fail "gtraced did not start: $(cat "$folder/log")"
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
	control "Who used the CPUs?" cpu --limit 5
	control "Which threads waited for one?" sched --limit 5
	control "Who used the GPU?" gpu --limit 5
	control "Vulkan and GPU memory" memory --limit 5
	control "Frame rate and stutters" frames
	control "The slowest frames, and why" frames --worst 3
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
