"""The gpu, log and frames reports, each with the SQL that gives its numbers in trace_processor.

It files the stages of the one simulated driver that does not intern its context under pid 0.
"""

_WINDOW = "(SELECT end_ts - start_ts FROM trace_bounds)"


def _stage_sums(keys: str, names: str) -> str:
    """Each stage adds to its group's union whatever reaches past the group's earlier stages."""
    return f"""
        WITH stage AS (
          SELECT s.ts, s.dur, s.upid, s.name, t.name AS queue, t.gpu,
                 nullif(s.render_pass, 0) AS render_pass, s.render_pass_name
          FROM gpu_slice s JOIN queue t ON t.id = s.track_id
        ), queue AS MATERIALIZED (
          SELECT id, name, extract_arg(dimension_arg_set_id, 'gpu') AS gpu
          FROM gpu_track WHERE type = 'gpu_render_stage'
        ), covered AS (
          SELECT *, max(ts + dur) OVER (
            PARTITION BY {keys} ORDER BY ts ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
          ) AS cover FROM stage
        ), sums AS (
          SELECT gpu, upid, queue, name AS stage, render_pass_name,
                 iif(min(render_pass) = max(render_pass), render_pass, NULL) AS render_pass,
                 sum(max(0, ts + dur - max(ts, ifnull(cover, 0)))) AS busy_ns,
                 sum(dur) AS total_ns, count(*) AS stages
          FROM covered GROUP BY {keys}
        )
        SELECT {names}, busy_ns, 100.0 * busy_ns / {_WINDOW} AS busy_pct, total_ns, stages
        FROM sums LEFT JOIN process p USING (upid) ORDER BY busy_ns DESC"""


_PROCESS = "gpu, pid, p.name AS process"

# trace_processor knows a submit's process only if the call names it, as this one's do. Its driver
# never uses a submission id twice.
_GAME = "com.example.racer"
_SUBMITS = f"""
    WITH covered AS (
      SELECT upid, submission_id, ts, dur, max(ts + dur) OVER (
        PARTITION BY upid, submission_id ORDER BY ts
        ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
      ) AS cover FROM gpu_slice WHERE upid = (SELECT upid FROM process WHERE name = '{_GAME}')
    ), work AS MATERIALIZED (
      SELECT pid, p.name AS process, submission_id, min(ts) AS first_ts, count(*) AS stages,
             sum(max(0, ts + dur - max(ts, ifnull(cover, 0)))) AS busy_ns
      FROM covered JOIN process p USING (upid) GROUP BY upid, submission_id
    ), submit AS MATERIALIZED (
      SELECT ts, extract_arg(arg_set_id, 'pid') AS pid, submission_id
      FROM gpu_slice WHERE name = 'vkQueueSubmit'
    )
    SELECT ts, pid, process, submission_id, first_ts - ts AS delay_ns, busy_ns, stages
    FROM submit JOIN work USING (pid, submission_id) ORDER BY busy_ns DESC, ts LIMIT 20"""

_LOG = """
    SELECT ts, s.name AS severity, extract_arg(arg_set_id, 'tag') AS tag,
           extract_arg(arg_set_id, 'message') AS message
    FROM gpu_track t JOIN slice s ON s.track_id = t.id WHERE t.type = 'gpu_log' ORDER BY ts"""


def _percentile(percent: int) -> str:
    """A sum over `ranked`, in which only the two values nearest to the place have any weight."""
    weight = f"max(0, 100 - abs(100 * rank - {percent} * (total - 1)))"
    return f"(sum(dur * {weight}) + 50) / 100 AS p{percent}_ns"


# Every simulated layer has a timeline. SQLite has no running median, so each frame that stands out
# from its shortest neighbour is joined to them all.
_FRAMES = f"""
    WITH ranked AS MATERIALIZED (
      SELECT layer_name, upid, ts, dur, present_type = 'Dropped Frame' AS is_dropped,
             jank_tag IN ('Self Jank', 'Other Jank') AS is_janky,
             row_number() OVER near AS n, min(dur) OVER near AS least,
             row_number() OVER (PARTITION BY layer_name, upid ORDER BY dur) - 1 AS rank,
             count(*) OVER (PARTITION BY layer_name, upid) AS total
      FROM actual_frame_timeline_slice WHERE surface_frame_token IS NOT NULL AND dur >= 0
      WINDOW near AS (PARTITION BY layer_name, upid ORDER BY ts + dur
                      ROWS BETWEEN 9 PRECEDING AND 9 FOLLOWING)
    ), step(k) AS (SELECT -9 UNION ALL SELECT k + 1 FROM step WHERE k < 9),
    neighbour AS (
      SELECT a.layer_name, a.upid, a.n, b.dur, row_number() OVER near - 1 AS rank,
             count(*) OVER near AS total
      FROM ranked a CROSS JOIN step CROSS JOIN ranked b
        ON b.layer_name = a.layer_name AND b.upid = a.upid AND b.n = a.n + k
      WHERE a.dur - a.least >= 4e6
      WINDOW near AS (PARTITION BY a.layer_name, a.upid, a.n ORDER BY b.dur
                      ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
    ), usual AS MATERIALIZED (
      SELECT layer_name, upid, n, avg(dur) AS median FROM neighbour
      WHERE rank IN ((total - 1) / 2, total / 2) GROUP BY 1, 2, 3
    )
    SELECT layer_name AS layer, 'timeline' AS source, pid, p.name AS process, count(*) AS frames,
           1e9 * (sum(NOT is_dropped) - 1) / (max(ts) FILTER (WHERE NOT is_dropped)
                                              - min(ts) FILTER (WHERE NOT is_dropped)) AS fps,
           {_percentile(50)}, {_percentile(90)}, {_percentile(99)}, max(dur) AS max_ns,
           count(*) FILTER (WHERE dur > 1.2 * median AND dur - median >= 4e6) AS stutters,
           100.0 * avg(dur >= 50e6) AS slow_pct, sum(is_janky) AS janky, sum(is_dropped) AS dropped
    FROM ranked LEFT JOIN usual USING (layer_name, upid, n) JOIN process p USING (upid)
    GROUP BY layer_name, upid ORDER BY frames DESC"""

GPU_REPORTS: list[tuple[str, list[str], str]] = [
    ("gpu", ["gpu"], _stage_sums("gpu, upid", _PROCESS)),
    ("gpu", ["gpu", "--by", "gpu"], _stage_sums("gpu", "gpu")),
    ("gpu", ["gpu", "--by", "queue"], _stage_sums("gpu, queue", "gpu, queue")),
    ("gpu", ["gpu", "--by", "stage"], _stage_sums("gpu, upid, name", f"{_PROCESS}, stage")),
    ("gpu", ["gpu", "--by", "pass"], _stage_sums(
        "gpu, upid, ifnull(render_pass_name, render_pass)",
        f"{_PROCESS}, render_pass, render_pass_name")),
    ("gpu", ["gpu", "--by", "submit", "--process", _GAME, "--limit", "20"], _SUBMITS),
    ("gpu", ["log"], _LOG),
    ("gpu", ["frames"], _FRAMES),
]
