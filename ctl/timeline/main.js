// Starts the page, and says what it leaves out.

/** @returns {string[]} */
function shortcomings() {
  const drawn = data.window;
  /** @type {[string, number][]} */
  const resolutions = [["CPUs", drawn.cpu_resolution_ns], ["the GPU", drawn.gpu_resolution_ns],
    ["frames", drawn.frames_resolution_ns], ["counters", drawn.counters_resolution_ns]];
  const coarse = resolutions.filter(([, ns]) => ns)
    .map(([what, ns]) => `${what} at ${duration(ns)}`);
  return [
    coarse.length ? `This window is drawn at a coarser resolution to keep the page small: ${
      coarse.join(", ")}. To see every slice, draw less of it with --since and --until.` : "",
    drawn.lacks_tracks ? "There are too many tracks of one kind, so some are left out." : "",
    drawn.lacks_texts ? "There are too many different names, so the later ones are left out." : "",
    drawn.lacks_args ? "The later GPU slices come without their handles and extra data." : "",
    drawn.dur_ns > Number.MAX_SAFE_INTEGER ? "The window is so long that times are rounded." : "",
    tracks.length ? "" : "The window holds nothing to draw.",
  ].filter((text) => text);
}

function showNotices() {
  const notices = shortcomings().map((text) => make("p.notice", text));
  const losses = tracksOfKind("loss").flatMap(itemsOf);
  if (losses.length) {
    const count = losses.reduce((sum, item) => sum + (item.span ? item.span.count : 0), 0);
    const causes = [...new Set(tracksOfKind("loss").map((track) => track.row.name))];
    notices.push(make("p.notice.loss", `Data was lost in this window ${counted(count, "time")}, ` +
      `where it is tinted red: ${causes.join(", ")}.`));
  }
  byId("notices").replaceChildren(...notices);
}

function start() {
  data = loadTables();
  rankProcesses();
  buildTracks();
  const { session, dur_ns: length } = data.window;
  document.title = `${session} – gtrace timeline`;
  byId("session").textContent = session;
  byId("window").textContent =
    `${sessionTime(0, length / 1000)} to ${sessionTime(length, length / 1000)}`;
  showNotices();

  const darkness = matchMedia("(prefers-color-scheme: dark)");
  setTheme(darkness.matches);
  darkness.onchange = () => {
    setTheme(darkness.matches);
    redraw();
  };
  jumpTo(0, wholeLength());
  layOut();
  draw();
  new ResizeObserver(redraw).observe(byId("scroller"));
  listenToMouse();
  listenToKeys();
}

addEventListener("DOMContentLoaded", start);
