// The controls and the pinned place, kept in the address so that a link reopens them.

import { byId } from "data.js";
import { find } from "places.js";

export const menus = [...byId("controls").querySelectorAll("select")];
export const ticks = ["monitors", "zoom"].map(byId);

export function writeAddress(place) {
  const entries = [
    ...menus.map((menu) => [menu.id, menu.value]),
    ...ticks.filter((tick) => tick.checked).map((tick) => [tick.id, 1]),
    ...(place ? [["place", place.key]] : []),
  ];
  history.replaceState(null, "", `#${new URLSearchParams(entries)}`);
}

// Set the controls from the address. Return its place, and what it asks for that is not here.
export function readAddress() {
  const [asked, missing] = [new URLSearchParams(location.hash.slice(1)), []];
  for (const menu of menus) {
    const [wanted, options] = [asked.get(menu.id), [...menu.options]];
    const found = wanted && options.find(({ value }) => value === wanted || Number(value) === Number(wanted));
    if (wanted && !found) missing.push(`${menu.id} ${wanted}`);
    (found || options.find((option) => option.defaultSelected)).selected = true;
  }
  for (const tick of ticks) tick.checked = asked.get(tick.id) === "1";
  const place = find(asked.get("place"));
  if (asked.get("place") && !place) missing.push(asked.get("place").replace(":", " "));
  return { place, missing };
}
