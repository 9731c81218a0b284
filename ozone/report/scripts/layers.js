// What the map shows for the chosen case: each cell's value, and the title and legend to match.

import { agreed, data, hasHumidity } from "data.js";
import { grid } from "grid.js";
import { isKnown } from "text.js";

export function layerOf({ show, level, values, words }) {
  const change = `Change in ${data.label} (${data.unit})`;
  const title = `Change in ${data.label} on a ${words.quantile} with ${words.delta}, ${words.period}`;
  if (show === "days") {
    return {
      title: `Extra days a season above ${data.standard} with ${words.delta}, in the weather of ${data.weatherYears}`,
      note: "By temperatures alone. It counts all the season's days, whatever kind of day or period is chosen.",
      label: "Change in days a season", limit: grid.daysLimit, at: values.extraDays,
    };
  }
  if (show === "agreed") {
    return {
      title, note: "Red or blue only where all three assumptions about humidity agree.",
      label: `${change}: the smallest of three answers`, limit: grid.limit, at: (cell) => agreed(values, level, cell),
    };
  }
  const caveat = hasHumidity ? "one of three assumptions about humidity" : "humidity could alter even the direction";
  const note = `${words.show}${data.answers.includes(show) ? `: ${caveat}` : ", by temperatures alone"}.`;
  return { title, note, label: change, limit: grid.limit, at: values.changes[show][level] };
}

// How a cell is drawn: "grey", "mixed", "hatched" or "plain".
export function lookOf(estimate, isSupported) {
  if (!isSupported || !isKnown(estimate.value)) return "grey";
  return estimate.isMixed ? "mixed" : estimate.spansZero ? "hatched" : "plain";
}

export const KEYS = {
  mixed: { text: "Direction depends on humidity", fill: grid.mixed },
  hatched: { text: "Could be chance (90% interval includes zero)", fill: "#ffffff" },
  grey: { text: "Not supported by the data", fill: grid.grey },
};

export const ticksOf = ({ limit }) => [`≤ −${limit}`, "0", `≥ +${limit}`];
