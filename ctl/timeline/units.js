// Quantities as people read them.

/**
 * Three significant digits, in the first unit that needs no more before the point.
 * @param {number} value
 * @param {number} step
 * @param {string[]} units
 */
function scaled(value, step, units) {
  let scale = 0;
  for (; Math.abs(value) >= 999.5 && scale + 1 < units.length; scale++) value /= step;
  const digits = Math.abs(value) < 999.5 ? +value.toPrecision(3) : Math.round(value);
  return `${digits} ${units[scale]}`.trim();
}

/** @param {number} ns */
function duration(ns) {
  const seconds = Math.round(ns / 1e9);
  const minutes = Math.floor(seconds / 60);
  if (seconds < 120) return scaled(Math.round(ns), 1000, ["ns", "µs", "ms", "s"]);
  if (minutes < 60) return `${minutes} min ${seconds % 60} s`;
  return `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

/**
 * Counts from the session's start, and so can be given to --since.
 * @param {number} offset
 * @param {number} precision  In nanoseconds.
 */
function sessionTime(offset, precision) {
  const decimals = clamp(9 - Math.floor(Math.log10(precision) + 1e-9), 0, 9);
  return `${((data.window.session_offset_ns + offset) / 1e9).toFixed(decimals)}s`;
}

/** @param {number} offset */
function traceTime(offset) {
  return String(BigInt(data.window.since) + BigInt(Math.round(offset)));
}

/** @param {number} fraction */
function percent(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

/**
 * @param {number} value
 * @param {?string} unit
 */
function quantity(value, unit) {
  if (unit === "ns") return duration(value);
  if (unit === "kHz") return scaled(value, 1000, ["kHz", "MHz", "GHz"]);
  if (unit === "Hz") return scaled(value, 1000, ["Hz", "kHz", "MHz", "GHz"]);
  if (unit === "bytes") return scaled(value, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
  return `${scaled(value, 1000, ["", "k", "M", "G", "T"]).replace(" ", "")} ${unit || ""}`.trim();
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * @param {number} value
 * @param {number} least
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(least, Math.min(most, value));
}
