// Everything that can be pinned. `key` names a place in the address, and `at` in the vectors.

import { data, unpack, unpackLines } from "data.js";
import { cellCount } from "grid.js";

const outlines = await unpackLines(data.outlines);
const columns = Object.entries(data.named);

export const named = data.named.id.map((_, index) => {
  const place = Object.fromEntries(columns.map(([name, values]) => [name, values[index]]));
  const title = {
    county: `${place.name}, ${place.state}`,
    monitor: place.name && place.name !== place.id ? `${place.name} (${place.id})` : place.id,
  }[place.kind] ?? place.name;
  const key = `${place.kind}:${place.id}`;
  return { ...place, index, at: cellCount + index, key, title, outline: outlines[index] };
});

const byKey = new Map(named.map((place) => [place.key, place]));
// The parts of an analysis that are about one area, such as its briefing on attainment.
export const briefings = [...document.querySelectorAll("[data-subject]")].map((contents) => {
  const name = contents.dataset.subject;
  const briefing = { kind: "briefing", name, title: name, key: `briefing:${name}`, contents };
  while (byKey.has(briefing.key)) briefing.key += "+";
  byKey.set(briefing.key, briefing);
  return briefing;
});

export const find = (key) => byKey.get(key);
export const ofKind = (kind) => named.filter((place) => place.kind === kind);
export const countyOf = (place) => find(`county:${place.county}`);

const [county, x, y] = await Promise.all(["county", "x", "y"].map((name) => unpack(data.cities[name])));

// Largest first. A smaller town with the same name in the same state also gives its county.
export const cities = data.cities.name.map((name, i) => {
  const state = data.cities.state[i];
  const city = { kind: "city", name, state, county: String(county[i]).padStart(5, "0"), x: x[i] / 1000, y: y[i] / 1000 };
  city.title = `${name}, ${state}`;
  if (find(`city:${city.title}`)) city.title += ` (${countyOf(city)?.name ?? city.county})`;
  city.key = `city:${city.title}`;
  byKey.set(city.key, city);
  return city;
});

export function monitorsIn(place) {
  const belongs = {
    region: () => true,
    state: (monitor) => monitor.state === place.state,
    county: (monitor) => monitor.county === place.id,
    monitor: (monitor) => monitor === place,
  }[place.kind];
  return belongs ? ofKind("monitor").filter(belongs) : [];
}

export function nearestOf(places, { x, y }) {
  const km = (place) => Math.hypot(place.x - x, place.y - y);
  const place = places.reduce((best, it) => (km(it) < km(best) ? it : best), places[0]);
  return place && { place, km: km(place) };
}
