// The columns of the tables that follow the controls. Each has a `title`, and for a place gives
// the `value` to sort by, the `cell` to show, and the `fields` that go under its `headings` in CSV.

import { agreed, data, hasScenarios } from "data.js";
import { capitalised, direction, element, estimateCell, fixed, interval, isKnown, whole } from "text.js";

const NOTHING = { value: NaN, lower: NaN, upper: NaN };

function plain(title, value, text = (place) => whole(value(place))) {
  return { title, value, cell: (place) => element("td", {}, text(place)), headings: [title], fields: (place) => [value(place)] };
}

function estimate(title, of) {
  return {
    title,
    value: (place) => of(place).value,
    cell: (place) => estimateCell(of(place)),
    headings: [title, `${title}, lower`, `${title}, upper`],
    fields: (place) => [of(place).value, of(place).lower, of(place).upper],
  };
}

export function changeColumns({ show, level, values }, places) {
  const answers = [...new Set([...data.answers, show])].filter((name) => values.changes[name]);
  const columns = answers.map((name) =>
    estimate(`${data.answerNames[name]}, ${data.unit}`, (place) => values.changes[name][level](place.at)));
  if (values.changes.models) {
    const of = (place) => values.changes.models[level](place.at);
    const title = `${data.answerNames[data.spreadOf]}: between climate models, ${data.unit}`;
    columns.splice(answers.indexOf(data.spreadOf) + 1, 0, {
      ...plain(title, (place) => of(place).upper - of(place).lower, (place) => interval(of(place)) || "–"),
      headings: [`${title}, lower`, `${title}, upper`],
      fields: (place) => [of(place).lower, of(place).upper],
    });
  }
  const word = (place) => (values.supported[place.at] < 0.5 ? "Not supported" : direction(agreed(values, level, place.at)));
  columns.unshift({ ...plain("Direction", word, word), isText: true });
  const days = (title, value) => plain(title, value, (place) => fixed(value(place), data.dayDecimals));
  if (places.some((place) => isKnown(place.observed_days))) {
    columns.push(days(`Days above ${data.standard} recorded, ${data.trainYears}`, (place) => place.observed_days));
  }
  columns.push(days(`Days above ${data.standard} expected at ${data.lastYear}'s emissions`, (place) => values.days[data.answers[0]].before[place.at]));
  for (const name of data.withDays) {
    const title = hasScenarios ? `Extra days: ${data.answerNames[name].toLowerCase()}` : "Extra days";
    columns.push(estimate(title, (place) => values.days[name].change(place.at)));
  }
  if (places.some((place) => isKnown(place.population))) columns.push(plain("People", (place) => place.population));
  if (places[0].kind === "monitor") return columns;
  const share = (place) => Math.round(100 * values.supported[place.at]);
  const basis = places.find((place) => place.basis !== "area")?.basis ?? "area";
  const text = (place) => whole(share(place)) + (place.basis === basis || !isKnown(share(place)) ? "" : ` of ${place.basis}`);
  return [...columns, plain(`Supported, % of ${basis}`, share, text), plain("Monitors", (place) => place.monitors)];
}

// A monitor has a peak if its years are complete enough for one.
export const peakOf = (place) => (data.hasDesignValues ? place.design_value : place.peak);
export const yearsOf = (place) => (isKnown(place.last_year) ? `${place.last_year - 2}–${place.last_year}` : "–");

export function peakColumns({ values }) {
  const orIncomplete = (value) => (place) => (isKnown(value(place)) ? String(value(place)) : "Incomplete");
  const peak = (place) => place.peak;
  const year = (place) => place.year;
  const observed = [
    plain(`${capitalised(data.peakName)}, ${data.unit}`, peak, orIncomplete(peak)),
    plain("In year", year, (place) => String(year(place) ?? "–")),
  ];
  const changes = data.answers.map((name) =>
    estimate(`Change: ${data.answerNames[name].toLowerCase()}, ${data.unit}`, (place) =>
      (isKnown(peakOf(place)) ? values.peaks[name].change(place.index) : NOTHING)));
  const support = (place) => (values.supported[place.at] ? "Yes" : "No");
  observed.push({ ...plain("Supported", support, support), isText: true });
  if (!data.hasDesignValues) return [...observed, ...changes];
  const newly = (place) => {
    const count = data.answers.filter((name) => values.peaks[name].isNew[place.index] === 1).length;
    if (!place.current) return "–";
    if (place.design_value > data.standardValue) return "Already above";
    if (!isKnown(values.peaks[data.answers[0]].warmed[place.index])) return "Not estimated";
    return count === 0 ? "No" : hasScenarios ? `Yes, in ${count} of ${data.answers.length}` : "Yes";
  };
  return [
    plain(`Design value, ${data.unit}`, peakOf, orIncomplete(peakOf)),
    plain("Years", yearsOf, yearsOf),
    ...changes,
    { ...plain("Would newly exceed", newly, newly), isText: true },
    ...observed,
  ];
}
