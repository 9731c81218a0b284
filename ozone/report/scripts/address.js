// The controls, the pinned place and the tables' order, kept in the address so that a link reopens them.

import { byId } from "data.js";
import { find } from "places.js";

export const menus = [...byId("controls").querySelectorAll("select")];
export const ticks = ["monitors", "zoom"].map(byId);

// `at` is the table that the reader is in, to come back to.
export function addressOf(place, tables, at) {
  const entries = [
    ...menus.map((menu) => [menu.id, menu.value]),
    ...ticks.filter((tick) => tick.checked).map((tick) => [tick.id, 1]),
    ...(place ? [["place", place.key]] : []),
    ...tables.filter((table) => table.order).map((table) => [`sort-${table.id}`, table.order]),
    ...(at ? [["at", at.id]] : []),
  ];
  return `#${new URLSearchParams(entries)}`;
}

// Set the controls and the tables' order from the address. Return the rest, and what is not here.
export function readAddress(tables) {
  const asked = new URLSearchParams(location.hash.slice(1));
  const missing = [];
  for (const menu of menus) {
    const wanted = asked.get(menu.id);
    const options = [...menu.options];
    const found = wanted && options.find(({ value }) => value === wanted || Number(value) === Number(wanted));
    if (wanted && !found) missing.push(`${menu.id} ${wanted}`);
    (found || options.find((option) => option.defaultSelected)).selected = true;
  }
  for (const tick of ticks) tick.checked = asked.get(tick.id) === "1";
  for (const table of tables) table.order = asked.get(`sort-${table.id}`);
  const place = find(asked.get("place"));
  if (asked.get("place") && !place) missing.push(asked.get("place").replace(":", " "));
  return { place, at: tables.find((table) => table.id === asked.get("at")), missing };
}
