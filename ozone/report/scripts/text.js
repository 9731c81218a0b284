// Numbers as words, and elements whose text is never read as markup.

import { data } from "data.js";

export const isKnown = (value) => Number.isFinite(value);
export const whole = (value) => (isKnown(value) ? Math.round(value).toLocaleString("en-US") : "–");
export const fixed = (value, decimals) => (isKnown(value) ? value.toFixed(decimals) : "–");
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function signed(value, decimals) {
  if (!isKnown(value)) return "–";
  return (value > 0 ? "+" : value < 0 ? "−" : "") + Math.abs(value).toFixed(decimals);
}

export function interval({ lower, upper, decimals }) {
  return isKnown(lower) ? `${signed(lower, decimals)} to ${signed(upper, decimals)}` : "";
}

export function amount(estimate, unit, label = "90% interval ") {
  const range = interval(estimate) && ` (${label}${interval(estimate)})`;
  return `${signed(estimate.value, estimate.decimals)} ${unit}${range}`;
}

// A share that never rounds to all or none unless it is.
export function percent(share) {
  if (share > 0 && share <= 0.005) return "less than 1%";
  return share >= 0.995 && share < 1 ? "more than 99%" : `${Math.round(100 * share)}%`;
}

export const listed = (texts) => [texts.slice(0, -1).join(", "), texts.at(-1)].filter(Boolean).join(" and ");

// What the scenarios together allow to be said, by the rule of directions.py.
export function direction({ value, isMixed, sign, spansZero, hasInterval }) {
  if (!isKnown(value)) return "–";
  if (isMixed) return `Depends on ${data.topic}`;
  if (!sign || spansZero || !hasInterval) return "Not established";
  return sign > 0 ? "Rises" : "Falls";
}

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child));
  return made;
}

// A table's cell with a value, and its interval beneath.
export function estimateCell(estimate) {
  const range = interval(estimate) && element("small", {}, ` (${interval(estimate)})`);
  return element("td", {}, signed(estimate.value, estimate.decimals), range);
}
