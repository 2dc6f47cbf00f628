"""What the gpu, log and frames reports should say, worked out plainly from a session's SQL rows.

Each function takes a report's options as a dict, and gives its rows without `lossy`.
"""

import bisect
import statistics
from collections import defaultdict, namedtuple
from fnmatch import fnmatchcase
from fractions import Fraction
from functools import cached_property

import pytest

MS = 10**6
Stage = namedtuple("Stage", "ts end gpu upid queue name handle pass_name submission")
Frame = namedtuple("Frame", "ts end layer source upid number jank_type jank_tag dropped")


def report(session, command, **options):
    """The rows that the report gives, without `lossy`."""
    flags = []
    for key, value in options.items():
        flags += [f"--{key}"] if value is True else [f"--{key}", value]
    records = session.daemon.records(command, "--session", session.name, *flags)
    return [tuple(record.values())[:-1] for record in records]


def notes(session, *arguments, **how):
    return session.daemon.ctl(*arguments, "--session", session.name, **how).stderr


def matches(glob, name):
    return glob is None or (name is not None and fnmatchcase(name, glob))


def union(intervals):
    total = reached = 0
    for start, end in sorted(intervals):
        total += max(0, end - max(start, reached))
        reached = max(reached, end)
    return total


def clipped(intervals, since, until):
    return [(max(start, since), min(end, until)) for start, end in intervals
            if start < until and end > since]


def ordered(rows, largest):
    def key(row):
        return -row[largest], [(cell is None, cell) for cell in row]
    return sorted(rows, key=key)


def ratio(part, whole, scale):
    return pytest.approx(scale * part / whole) if whole else None


def percentile(values, percent):
    place = Fraction(percent * (len(values) - 1), 100)
    low, high = values[int(place)], values[min(int(place) + 1, len(values) - 1)]
    return int(low + (high - low) * (place % 1) + Fraction(1, 2))


def base_name(layer):
    return layer.removeprefix("TX - ")


class Oracle:
    def __init__(self, session):
        self.rows = session.rows
        ((self.start, self.end),) = self.rows("SELECT start_ts, end_ts FROM trace_bounds")
        self.processes = {None: (None, None)} | {
            row[0]: row[1:] for row in self.rows("SELECT upid, pid, name FROM process")
        }

    def random_window(self, rng):
        since, until = sorted(rng.randrange(self.start, self.end) for _ in range(2))
        return rng.choice([
            {}, {"since": since}, {"until": until}, {"since": since, "until": until},
            {"since": since, "until": since + (until - since) // 50},
        ])

    def window(self, options):
        """Its start, its end, and the instant after its last."""
        until = options.get("until", self.end)
        return options.get("since", self.start), until, until + ("until" not in options)

    def selects(self, options, upid):
        pid, name = self.processes[upid]
        return options.get("pid", pid) == pid and matches(options.get("process"), name)

    @cached_property
    def stages(self):
        return [Stage(*row) for row in self.rows(
            "SELECT ts, ts + dur, gpu, upid, queue, s.name, nullif(render_pass, 0),"
            " nullif(render_pass_name, ''), submission_id FROM gpu_slice s JOIN ("
            "  SELECT id, name AS queue, extract_arg(dimension_arg_set_id, 'gpu') AS gpu"
            "  FROM gpu_track WHERE type = 'gpu_render_stage' LIMIT -1 OFFSET 0"
            " ) t ON t.id = track_id ORDER BY ts"
        )]

    @cached_property
    def submits(self):
        return self.rows(
            "SELECT ts, upid, submission_id, extract_arg(arg_set_id, 'tid') FROM gpu_slice"
            " WHERE name = 'vkQueueSubmit' ORDER BY ts"
        )

    def gpu(self, by, **options):
        if by == "submit":
            return self.gpu_by_submit(options)
        since, until, limit = self.window(options)
        upids = {upid for upid in self.processes if self.selects(options, upid)}
        groups = defaultdict(list)
        for s in self.stages:
            counts = max(s.ts, since) < min(s.end, until) or since <= s.ts == s.end < limit
            if (counts and s.upid in upids and options.get("gpu", s.gpu) == s.gpu
                    and matches(options.get("name"), s.name)):
                detail = (s.queue if by == "queue" else s.name if by == "stage" else
                          s.pass_name or s.handle if by == "pass" else None)
                groups[s.gpu, None if by in ("gpu", "queue") else s.upid, detail].append(s)
        rows = []
        for (gpu, upid, detail), stages in groups.items():
            handles = {s.handle for s in stages}
            process = self.processes[upid]
            names = {
                "gpu": (), "queue": (detail,), "process": process, "stage": (*process, detail),
                "pass": (*process, handles.pop() if len(handles) == 1 else None,
                         stages[0].pass_name),
            }[by]
            parts = [(max(s.ts, since), min(s.end, until)) for s in stages]
            rows.append((gpu, *names, union(parts), sum(b - a for a, b in parts), len(parts)))
        return [(*row[:-2], ratio(row[-3], until - since, 100), *row[-2:])
                for row in ordered(rows, -3)]

    def gpu_by_submit(self, options):
        since, _, limit = self.window(options)
        calls, work = defaultdict(list), defaultdict(list)
        for ts, upid, submission, _ in self.submits:
            calls[upid, submission].append(ts)
        for s in self.stages:
            times = calls.get((s.upid, s.submission))
            if times and s.submission:
                nth = max(bisect.bisect_right(times, s.ts) - 1, 0)
                work[s.upid, s.submission, nth].append((s.ts, s.end))
        rows = []
        for (upid, submission), times in calls.items():
            for nth, ts in enumerate(times):
                stages = work[upid, submission, nth]
                if since <= ts < limit and self.selects(options, upid):
                    delay = stages[0][0] - ts if stages else None
                    rows.append((ts, *self.processes[upid], submission, delay, union(stages),
                                 len(stages)))
        return ordered(rows, -2)

    @cached_property
    def messages(self):
        return self.rows(
            "SELECT ts, s.name, extract_arg(arg_set_id, 'tag'), extract_arg(arg_set_id, 'message')"
            " FROM gpu_slice s WHERE track_id IN (SELECT id FROM gpu_track WHERE type = 'gpu_log')"
            " ORDER BY ts, id"
        )

    def log(self, severity="verbose", tag=None, grep="", **options):
        since, _, limit = self.window(options)
        levels = "VERBOSE DEBUG INFO WARNING ERROR".split()
        too_low = levels[:levels.index(severity.upper())]
        return [row for row in self.messages if since <= row[0] < limit and row[1] not in too_low
                and matches(tag, row[2]) and grep in (row[3] or "")]

    def phases(self, prefix):
        found = defaultdict(list)
        for layer, *row in self.rows(
            "SELECT layer_name, ts, dur, frame_number FROM frame_slice WHERE track_id IN"
            f" (SELECT id FROM gpu_track WHERE name GLOB '{prefix}_*') ORDER BY ts"
        ):
            found[layer].append(row)
        return found

    @cached_property
    def layers(self):
        """Each layer's frames, in the order in which they end."""
        found = defaultdict(list)
        for row in self.rows(
            "SELECT ts, ts + dur, layer_name, 'timeline', upid, surface_frame_token, jank_type,"
            " jank_tag, present_type = 'Dropped Frame' FROM actual_frame_timeline_slice"
            " WHERE dur >= 0 AND surface_frame_token NOT NULL ORDER BY ts + dur, ts"
        ):
            found[row[2:5]].append(Frame(*row))
        for layer, presents in self.phases("Display").items():
            for (ts, _, _), (end, _, number) in zip(presents, presents[1:]):
                key = layer, "buffer", None
                found[key].append(Frame(ts, end, *key, number, None, None, None))
        return found

    @cached_property
    def stutters(self):
        found = set()
        for frames in self.layers.values():
            lengths = [frame.end - frame.ts for frame in frames]
            for i, (frame, length) in enumerate(zip(frames, lengths)):
                median = statistics.median(lengths[max(i - 9, 0):i + 10])
                if 5 * length > 6 * median and length - median >= 4 * MS:
                    found.add(frame)
        return found

    def selected_frames(self, options):
        since, _, limit = self.window(options)
        timelines = {base_name(name) for name, source, _ in self.layers if source == "timeline"}
        owner = next((upid for upid, (pid, _) in self.processes.items()
                      if "layer" in options and pid == options.get("pid")), None)
        for (name, source, upid), frames in self.layers.items():
            best = "timeline" if base_name(name) in timelines else "buffer"
            upid = owner if source == "buffer" else upid
            if (source == options.get("source", best) and self.selects(options, upid)
                    and any(matches(options.get("layer"), n) for n in (name, base_name(name)))):
                inside = [frame for frame in frames if since <= frame.end < limit]
                if inside:
                    yield upid, inside

    def frames(self, **options):
        if "list" in options or "worst" in options:
            return self.frame_list(options)
        rows = []
        for upid, frames in self.selected_frames(options):
            lengths = sorted(frame.end - frame.ts for frame in frames)
            starts = [frame.ts for frame in frames if not frame.dropped] or [0]
            if frames[0].source == "buffer":
                fps, janky, dropped = ratio(len(frames), sum(lengths), 1e9), None, None
            else:
                fps = ratio(len(starts) - 1, max(starts) - min(starts), 1e9)
                janky = sum(frame.jank_tag in ("Self Jank", "Other Jank") for frame in frames)
                dropped = sum(frame.dropped for frame in frames)
            slow = sum(length >= int(options.get("slow", "50ms")[:-2]) * MS for length in lengths)
            rows.append((
                frames[0].layer, frames[0].source, *self.processes[upid], len(frames), fps,
                *(percentile(lengths, percent) for percent in (50, 90, 99, 100)),
                len(self.stutters.intersection(frames)), ratio(slow, len(frames), 100), janky,
                dropped,
            ))
        return ordered(rows, 4)

    def frame_list(self, options):
        frames = [(frame, upid) for upid, some in self.selected_frames(options) for frame in some]
        frames.sort(key=lambda pair: pair[0][:3])
        if "worst" in options:
            frames = sorted(frames, key=lambda pair: pair[0].ts - pair[0].end)[:options["worst"]]
        rows = []
        for frame, upid in frames[:options.get("limit")]:
            expected = self.expected_ends.get((frame.upid, frame.number))
            split, gpu = self.split(frame, upid, options.get("tid")), self.gpu_time(frame, upid)
            rows.append((
                frame.ts, frame.end - frame.ts, frame.layer, frame.source, *self.processes[upid],
                frame.number, int(frame in self.stutters), frame.jank_type,
                expected and frame.end - expected, *split, gpu, cause(frame, split, gpu),
            ))
        return rows

    @cached_property
    def expected_ends(self):
        return {(upid, token): end for upid, token, end in self.rows(
            "SELECT upid, surface_frame_token, ts + dur FROM expected_frame_timeline_slice"
            " WHERE dur >= 0"
        )}

    @cached_property
    def gpu_work(self):
        """Of each process, and of each layer."""
        found = defaultdict(list)
        for s in self.stages:
            if s.upid is not None:
                found[s.upid].append((s.ts, s.end))
        for layer, phases in self.phases("GPU").items():
            found[layer] = [(ts, ts + dur) for ts, dur, _ in phases if dur >= 0]
        return found

    def gpu_time(self, frame, upid):
        work = self.gpu_work[upid] or (frame.source == "buffer" and self.gpu_work[frame.layer])
        return union(clipped(work, frame.ts, frame.end)) if work else None

    @cached_property
    def threads(self):
        return self.rows("SELECT utid, tid, upid, is_main_thread, name FROM thread")

    @cached_property
    def has_scheduling(self):
        return bool(self.rows("SELECT 1 FROM thread_state LIMIT 1"))

    @cached_property
    def known_states(self):
        return {}

    def time_in(self, utid, rank, frame):
        if utid not in self.known_states:
            self.known_states[utid] = self.rows(
                "SELECT ts, ts + dur, CASE WHEN state = 'Running' THEN 0"
                " WHEN state IN ('R', 'R+') THEN 1 WHEN state GLOB '*D*' THEN 2 ELSE 3 END"
                f" FROM thread_state WHERE dur > 0 AND utid = {utid}"
            )
        return clipped([(start, end) for start, end, state in self.known_states[utid]
                        if state <= rank], frame.ts, frame.end)

    def threads_of(self, frame, upid):
        callers = {tid for ts, owner, _, tid in self.submits
                   if owner == upid and frame.ts <= ts < frame.end}
        family = [thread for thread in self.threads if thread[2] == upid]
        chosen = [utid for utid, tid, _, is_main, _ in family if is_main or tid in callers]
        running = {utid: union(self.time_in(utid, 0, frame))
                   for utid, *_, name in family if name == "RenderThread"}
        return chosen + [max(running, key=running.get)] if any(running.values()) else chosen

    def split(self, frame, upid, tid):
        length = frame.end - frame.ts
        if not self.has_scheduling or (upid is None and tid is None):
            return None, None, None, None, length
        utids = ([thread[0] for thread in self.threads if thread[1] == tid] if tid
                 else self.threads_of(frame, upid))
        reached = [0, *(union([each for utid in utids for each in self.time_in(utid, rank, frame)])
                        for rank in range(4)), length]
        return tuple(later - earlier for earlier, later in zip(reached, reached[1:]))


def cause(frame, split, gpu):
    names = "running runnable blocked sleeping unknown gpu".split()
    most = [name for name, ns in zip(names, (*split, gpu)) if 2 * (ns or 0) > frame.end - frame.ts]
    work = [name for name in most if name not in ("sleeping", "unknown")]
    if frame.jank_tag == "Other Jank":
        return "display"
    return (work or most)[0] if len(work or most) == 1 else "mixed"
