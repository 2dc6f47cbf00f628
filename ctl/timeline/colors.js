// A process has a hue, and each of its threads a shade of it. Shades are light in both themes, so
// that one dark ink can be read on all of them.

const LABEL_INK = "#10141c";
const GOOD = "oklch(79% 0.11 160)";
const DOUBTFUL = "oklch(82% 0.16 80)";
const BAD = "oklch(70% 0.19 25)";
const NEUTRAL = "oklch(74% 0.02 260)";

/** Far apart, for the busiest processes. Red is left for what went wrong. */
const HUES = [255, 175, 60, 305, 215, 350, 130, 280, 95, 328];

/** @type {Map<number, number>} */
const processRanks = new Map();
/** @type {Map<number, string>} */
const threadColors = new Map();

const theme = { paper: "", raised: "", line: "", grid: "", ink: "", faint: "", accent: "",
  danger: "" };

/** @param {boolean} isDark */
function setTheme(isDark) {
  document.documentElement.classList.toggle("dark", isDark);
  const style = getComputedStyle(document.documentElement);
  for (const name of /** @type {(keyof theme)[]} */ (Object.keys(theme))) {
    theme[name] = style.getPropertyValue(`--${name}`).trim();
  }
}

/** Processes that use the GPU come first, and then the others by their CPU time. */
function rankProcesses() {
  const drawing = data.tracks.filter((track) => track.kind === "gpu");
  const running = sumCpuTime(0, Infinity, null).processes.map((total) => total.thread);
  for (const owner of [...drawing, ...running]) {
    if (owner && owner.upid !== null && !processRanks.has(owner.upid)) {
      processRanks.set(owner.upid, processRanks.size);
    }
  }
}

/**
 * @param {?number} upid
 * @param {number} shade  From 0 to 4.
 */
function processColor(upid, shade = 1) {
  const rank = upid === null ? undefined : processRanks.get(upid);
  const lightness = 70 + 3 * shade;
  if (rank === undefined) return `oklch(${lightness}% 0.015 260)`;
  if (rank < HUES.length) return `oklch(${lightness}% 0.135 ${HUES[rank]})`;
  return `oklch(${lightness}% 0.05 ${(rank * 137.5) % 360})`;
}

/** @param {ThreadRow} thread */
function threadColor(thread) {
  const color = threadColors.get(thread.utid) ||
    processColor(thread.upid, thread.tid === thread.pid ? 0 : 1 + (thread.utid % 4));
  threadColors.set(thread.utid, color);
  return color;
}

/** @param {string} color */
function swatch(color) {
  const element = make("span.swatch");
  element.style.background = color;
  return element;
}
