// What the map shows for the chosen case: each cell's value, and the title and legend to match.

import { data, hasScenarios, leastOf } from "data.js";
import { cellCount, grid } from "grid.js";
import { isKnown } from "text.js";

// The scenarios, or the compared network, that a choice in the menu shows.
function namesOf(show) {
  if (show === "agreed") return data.answers;
  if (show === "days") return data.withDays;
  return [show.replace(/^days-/, "")];
}

function daysLayer({ values, words }) {
  return {
    title: `Extra days ${data.perSeason} above ${data.standard} with ${words.delta}, at ${data.lastYear}'s emissions in the weather of ${data.weatherYears}`,
    label: `Change in days ${data.perSeason}`,
    unit: "days",
    estimates: (name) => values.days[name].change,
  };
}

function changeLayer({ level, values, words }) {
  return {
    title: `Change in ${data.label} on a ${words.quantile} with ${words.delta}, ${words.period}`,
    label: `Change in ${data.label} (${data.unit})`,
    unit: data.unit,
    estimates: (name) => values.changes[name][level],
  };
}

export function layerOf(state) {
  const isDays = /^days(-|$)/.test(state.show);
  const layer = isDays ? daysLayer(state) : changeLayer(state);
  const names = namesOf(state.show);
  const parts = names.map((name) => [name, layer.estimates(name)]);
  if (names.length > 1) {
    layer.note = `Red or blue only where ${data.all} assumptions about ${data.topic} agree.`;
    layer.label += ", in the scenario with the smallest change";
    layer.at = (cell) => leastOf(parts.map(([, at]) => at(cell)));
  } else {
    const caveat = hasScenarios ? `one of ${data.count} assumptions about ${data.topic}` : "humidity could alter even the direction";
    layer.note = data.answerNames[names[0]] + (data.answers.includes(names[0]) ? `: ${caveat}.` : ", by temperatures alone.");
    layer.at = parts[0][1];
  }
  if (isDays) layer.note += " It counts all the season's days, whatever kind of day or period is chosen.";
  return { ...layer, parts, limit: limitOf(layer, state.values.supported) };
}

// The round limit that holds all but the largest 1% of the values on show, as `Scale.fitting` has it.
function limitOf(layer, supported) {
  const sizes = Float64Array.from({ length: cellCount }, (_, cell) => (supported[cell] ? Math.abs(layer.at(cell).value) : NaN));
  const known = sizes.filter(isKnown).sort();
  const top = known[Math.round(0.99 * (known.length - 1))];
  if (!top) return 1;
  const power = Math.floor(Math.log10(top));
  return grid.roundLimits.map((step) => Number(`${step}e${power}`)).find((limit) => limit >= top);
}

// How a cell is drawn: "grey", "mixed", "hatched" or "plain".
export function lookOf(estimate, isSupported) {
  if (!isSupported || !isKnown(estimate.value)) return "grey";
  return estimate.isMixed ? "mixed" : estimate.spansZero ? "hatched" : "plain";
}

export const KEYS = {
  mixed: { text: `Direction depends on ${data.topic}`, fill: grid.mixed },
  hatched: { text: "A 90% interval includes zero", fill: "#ffffff" },
  grey: { text: "Not supported by the data", fill: grid.grey },
};

export const ticksOf = ({ limit }) => [`≤ −${limit}`, "0", `≥ +${limit}`];
