"""The counters, memory and leaks reports, and SQL that gets the same numbers from Perfetto."""

# Perfetto moves each value of a GPU counter to the sample before, and ends the track on a 0.
HELD = """
WITH held AS (
  SELECT track_id, ts, value, type = 'gpu_counter' AS looks_backward,
    coalesce(lead(ts) OVER (PARTITION BY track_id ORDER BY ts, c.id),
             iif(type = 'gpu_counter', ts, trace_end())) - ts AS dur
  FROM counter c JOIN counter_track t ON t.id = track_id
  WHERE t.name GLOB '{names}')
"""

COUNTERS = HELD.format(names="[^v]*") + """
SELECT name, count(*) AS samples, sum(dur) AS covered_ns,
  min(value) FILTER (WHERE dur > 0) AS min, sum(value * dur) / sum(dur) AS mean,
  max(value) FILTER (WHERE dur > 0) AS max, sum(value) FILTER (WHERE looks_backward) AS sum,
  max(dur) AS max_gap_ns
FROM held JOIN counter_track t ON t.id = track_id GROUP BY track_id ORDER BY name
"""

RESIDENCY = HELD.format(names="*freq") + """
SELECT name, value, sum(dur) AS dur_ns,
  100.0 * sum(dur) / sum(sum(dur)) OVER (PARTITION BY track_id) AS share_pct
FROM held JOIN counter_track t ON t.id = track_id WHERE dur > 0
GROUP BY track_id, value ORDER BY name, track_id, value
"""

# Perfetto's own Vulkan totals mix processes and miss frees, so each free is paired with what it
# frees. This is enough for the simulator, which never releases anything by implication.
LEVELS = """
WITH events AS (
  SELECT id, timestamp AS ts, upid, operation != 'DESTROY' AS adds, memory_size AS size,
    CASE source WHEN 'DRIVER' THEN 'driver' WHEN 'GPU_DEVICE_MEMORY' THEN 'device'
      ELSE 'bound' END AS kind,
    coalesce(extract_arg(arg_set_id, 'vk_handle'), object_handle, memory_address) AS handle
  FROM vulkan_memory_allocations
  WHERE source IN ('DRIVER', 'GPU_DEVICE_MEMORY') OR operation != 'CREATE'),
changes AS (
  SELECT *, iif(adds, size, -lag(size) OVER life) AS change,
    adds AND lead(id) OVER life IS NULL AS is_live
  FROM events WINDOW life AS (PARTITION BY upid, kind, handle ORDER BY ts, id)),
samples AS (
  SELECT id, ts, upid, kind, adds, is_live,
    sum(change) OVER (PARTITION BY upid, kind ORDER BY ts, id) AS bytes
  FROM changes
  UNION ALL
  SELECT c.id, ts, extract_arg(dimension_arg_set_id, 'upid'), 'total', NULL, NULL,
    CAST(value AS INT)
  FROM counter c JOIN counter_track t ON t.id = track_id WHERE t.name = 'GPU Memory'),
levels AS MATERIALIZED (
  SELECT *, lead(ts, 1, trace_end()) OVER level AS end, lead(id) OVER level IS NULL AS is_last
  FROM samples WINDOW level AS (PARTITION BY upid, kind ORDER BY ts, id))
"""

MEMORY = LEVELS + """
SELECT pid, kind, sum(bytes * is_last) AS end_bytes, max(bytes) AS peak_bytes,
  CAST(round(total(1.0 * bytes * (end - ts))
    / (trace_end() - iif(kind = 'total', min(ts), trace_start()))) AS INT) AS mean_bytes,
  sum(adds) AS allocs, sum(NOT adds) AS frees
FROM levels LEFT JOIN process USING (upid) GROUP BY upid, kind ORDER BY end_bytes DESC
"""

LEAKS = LEVELS + """,
parts AS (
  SELECT column1 AS part, trace_start() + trace_dur() * (column1 - 1) / 4 AS since,
    trace_start() + trace_dur() * column1 / 4 AS until
  FROM (VALUES (2), (3), (4))),
extremes AS (
  SELECT upid, kind, min(bytes) FILTER (WHERE part = 2) AS min2,
    max(bytes) FILTER (WHERE part = 2) AS max2, min(bytes) FILTER (WHERE part = 3) AS min3,
    min(bytes) FILTER (WHERE part = 4) AS min4
  FROM levels JOIN parts ON ts < until AND end > since GROUP BY upid, kind),
live AS (
  SELECT upid, kind, sum(is_live) AS live_count,
    sum(bytes * is_last) FILTER (WHERE kind != 'total') AS live_bytes
  FROM levels GROUP BY upid, kind)
SELECT pid, e.kind,
  iif(min2 < min3 AND min3 < min4 AND min4 - max2 >= 1048576, 'growing', 'no_growth') AS verdict,
  min4 - min2 AS growth_bytes, live_count, live_bytes
FROM extremes e JOIN live l ON l.upid IS e.upid AND l.kind = e.kind
LEFT JOIN process p ON p.upid = e.upid ORDER BY growth_bytes DESC
"""

# The profile, gtracectl's arguments, and the SQL. The counters leave out the Vulkan totals, which
# Perfetto gets wrong.
MEMORY_REPORTS: list[tuple[str, list[str], str]] = [
    ("gpu", ["counters", "--name", "[!v]*"], COUNTERS),
    ("mixed", ["counters", "--residency", "--name", "*freq"], RESIDENCY),
    ("gpu", ["memory"], MEMORY),
    ("gpu", ["leaks"], LEAKS),
]
