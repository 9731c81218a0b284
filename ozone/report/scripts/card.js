// All that the run knows of the pinned place.

import { yearsOf } from "columns.js";
import { agreed, byId, data, hasScenarios } from "data.js";
import { saveTable, watchDownloads } from "files.js";
import { nearestCell } from "grid.js";
import { countyOf, monitorsIn } from "places.js";
import { amount, capitalised, counted, direction, element, estimateCell, fixed, interval, isKnown, listed, percent, signed, whole } from "text.js";

const paragraph = (text, className = "") => text && element("p", { className }, text);
const heading = (text) => element("h3", {}, text);

function table(title, header, rows) {
  const made = element("table", {},
    element("thead", {}, element("tr", {}, ...header.map((text) => element("th", { scope: "col" }, text)))),
    element("tbody", {}, ...rows.map(([name, ...cells]) => element("tr", {},
      element("th", { scope: "row" }, name), ...cells.map((cell) => (cell instanceof Node ? cell : element("td", {}, cell)))))));
  const save = () => saveTable(made, title, byId("place-facts").querySelector(".caution")?.textContent);
  const button = element("button", { type: "button", className: "csv", onclick: save }, "Download CSV");
  return element("div", {}, element("div", { className: "scroll" }, made), button);
}

export function showCard(state) {
  const { place } = state;
  byId("place").hidden = !place;
  document.body.classList.toggle("pinned", Boolean(place));
  if (!place) return;
  byId("place-title").textContent = place.title;
  if (place.kind === "briefing") return byId("place-facts").replaceChildren(copyOf(place.contents));
  const near = place.kind === "city" ? nearestCell(place) : undefined;
  const at = place.at ?? near?.cell;
  const isMapped = at !== undefined && isKnown(state.values.changes[data.answers[0]][0](at).value);
  const home = ["city", "cell"].includes(place.kind) ? countyOf(place) : place;
  byId("place-facts").replaceChildren(...[
    paragraph(about(place, near), "quiet"),
    ...(isMapped ? [...changes(state, at), ...extraDays(state, at, home)] : [paragraph("The map has no value here: no cell nearby has weather.", "caution")]),
    ...(home ? [...peaks(state, home), ...people(state, home)] : []),
  ].filter(Boolean));
}

function copyOf(contents) {
  const copy = contents.cloneNode(true);
  copy.className = "briefing";
  copy.prepend(paragraph("This briefing does not follow the map's controls.", "quiet screen-only"));
  watchDownloads(copy);
  return copy;
}

function about(place, near) {
  const county = countyOf(place) ? ` in ${countyOf(place).title}` : "";
  if (place.kind === "monitor") return `A monitor${county}.`;
  if (place.kind === "cell") return `A 20 km cell of the map${county}.`;
  if (place.kind === "city") {
    const cell = near?.isOwn ? "the map's 20 km cell that holds it" : `the map's nearest cell, whose centre is ${whole(near?.km)} km away`;
    return `A city or town${county}.${near ? ` Its values are those of ${cell}.` : ""}`;
  }
  const note = { part: " Only a part of it is mapped.", "nearest cell": " It takes the map's nearest cell." }[place.note] ?? "";
  return `An average over the ${place.kind}, by ${place.basis}. It has ${counted(place.monitors, "monitor")}.${note}`;
}

// What the data do not support. An area's share is of what it is averaged by.
function doubt(place, share) {
  const why = "far from any monitor, or warmer than what monitors saw. Values there are extrapolated.";
  if (share === 0) return `The data do not support this place: it is ${place.kind === "monitor" ? "in a cell that is grey on the map, as one " : ""}${why}`;
  const part = { area: "of its area is", people: "of its people live in places", weight: "of its weight lies in places" }[place.basis];
  return `The data do not support all of it: ${percent(1 - share)} ${part} ${why}`;
}

// One plain sentence on the direction.
function verdict(shared, words) {
  const subject = `${data.label} on a ${words.quantile}`;
  const said = direction(shared);
  if (said.startsWith("Depends")) return `Whether ${subject} rises or falls depends on ${data.topic}.`;
  if (said === "Not established") {
    return `The data do not establish whether ${subject} rises or falls: ${shared.hasInterval ? "a 90% interval includes zero" : "this run has no intervals"}.`;
  }
  return `${capitalised(subject)} ${said.toLowerCase()} ${hasScenarios ? `under ${data.all} assumptions about ${data.topic}` : "by temperatures alone"}.`;
}

function changes({ place, show, level, values, words }, at) {
  const answers = [...new Set([...data.answers, show])].filter((name) => values.changes[name]);
  const levels = [...byId("quantile").options].map((option) => option.text);
  const share = values.supported[at];
  const shared = agreed(values, level, at);
  const title = `Change in ${data.label} with ${words.delta}, ${words.period}`;
  const spread = values.changes.models && `With ${data.answerNames[data.spreadOf].toLowerCase()}, the change on a ${words.quantile} ranges from ${interval(values.changes.models[level](at))} ${data.unit} between climate models (10th to 90th percentile).`;
  return [
    share < 0.95 && paragraph(doubt(place, share), "caution"),
    share >= 0.5 && paragraph(verdict(shared, words), "verdict"),
    heading(title),
    table(`${place.title}: ${title}`, [`In ${data.unit}${shared.hasInterval ? " (90% interval)" : ""}`, ...answers.map((name) => data.answerNames[name])],
      levels.map((text, i) => [text, ...answers.map((name) => estimateCell(values.changes[name][i](at)))])),
    paragraph(spread),
  ];
}

function recordedDays(place, home) {
  if (!isKnown(home?.observed_days)) return "";
  const whose = home === place ? "Its" : `${home.name}'s`;
  const who = home.kind === "monitor" ? "The monitor" : `${whose} ${home.recording > 1 ? `${home.recording} monitors, on average,` : "monitor"}`;
  return ` ${who} recorded ${fixed(home.observed_days, 1)} ${data.perSeason} in ${data.trainYears}, at each year's own emissions.`;
}

function extraDays({ place, values, words }, at, home) {
  const hasRange = data.withDays.some((name) => isKnown(values.days[name].lowestYear[at]));
  const rows = data.withDays.map((name) => {
    const { before, change, lowestYear, highestYear } = values.days[name];
    const ends = [lowestYear[at], highestYear[at]].map((value) => signed(value, data.dayDecimals));
    const range = isKnown(lowestYear[at]) ? ends.join(" to ") : "–";
    return [data.answerNames[name], fixed(before[at], data.dayDecimals), estimateCell(change(at)), ...(hasRange ? [range] : [])];
  });
  const title = `Days above ${data.standard}`;
  const basis = `in ${data.perSeason} at ${data.lastYear}'s emissions, in the weather of ${data.weatherYears}`;
  const header = [`With ${words.delta}`, "Days without it", "Extra days", ...(hasRange ? ["In single years"] : [])];
  return [
    heading(title),
    paragraph(`These are the days expected ${basis}.${recordedDays(place, home)}`),
    table(`${place.title}: ${title} expected ${basis}, with ${words.delta}`, header, rows),
    new Set(rows.map(([, days]) => days)).size > 1 && paragraph("The expected days differ, since the scenarios that hold humidity come from a second model.", "quiet"),
  ];
}

function lastPeak({ values, words }, monitor) {
  if (!isKnown(monitor.year)) return "";
  if (!isKnown(monitor.peak)) return `${monitor.year} is too incomplete for a ${data.peakName}.`;
  const changes = data.answers
    .map((name) => [values.peaks[name].change(monitor.index), data.answerNames[name].toLowerCase()])
    .filter(([change]) => isKnown(change.value))
    .map(([change, label]) => `${amount(change, data.unit)} with ${label}`);
  const moves = !data.hasDesignValues && changes.length ? ` With ${words.delta} it changes by ${changes.join("; ")}.` : "";
  return `The ${data.peakName} of ${monitor.year} had ${monitor.peak} ${data.unit}.${moves}`;
}

function peaks(state, home) {
  const isMonitor = home.kind === "monitor";
  const peak = isMonitor && lastPeak(state, home);
  if (!data.hasDesignValues) return peak ? [heading("Highest days"), paragraph(peak)] : [];
  if (home.kind === "area") return [];
  const title = `${capitalised(data.designValueName)}${home === state.place ? "" : ` of ${home.name}`} (unofficial)`;
  const valid = monitorsIn(home).filter((it) => isKnown(it.design_value) && (isMonitor || it.current));
  if (!valid.length) {
    const none = isMonitor ? `None: its last three years are too incomplete. ${peak}` : "None: it has no monitor whose latest three years are complete enough.";
    return [heading(title), paragraph(none)];
  }
  const top = valid.reduce((a, b) => (b.design_value > a.design_value ? b : a));
  const source = isMonitor ? `. ${peak}` : `, at the highest monitor, ${top.title}.`;
  const now = paragraph(`${top.design_value} ${data.unit} for ${yearsOf(top)}${source} The standard is ${data.standard}.`);
  const estimated = valid.filter((it) => isKnown(state.values.peaks[data.answers[0]].warmed[it.index]));
  const whose = isMonitor ? "" : ` at ${counted(valid.length - estimated.length, "monitor")}`;
  const gap = estimated.length < valid.length && paragraph(`No change is estimated${whose}, as when the highest days lie outside the season or have no weather.`, "quiet");
  if (!estimated.length) return [heading(title), now, gap];
  const rows = data.answers.map((name) => warmedPeak(state.values.peaks[name], valid, estimated, top));
  const columns = [
    // Each row is of one monitor, which is named if warming can put another on top.
    ...(rows.some((row) => row.highest !== top) ? [["Highest once warmed", (row) => row.highest.title], ["Now", (row) => String(row.highest.design_value)]] : []),
    ["Change", (row) => estimateCell(row.change)],
    ["Warmed", (row) => String(row.warmed)],
    ...(top.design_value > data.standardValue ? [] : [[isMonitor ? "Warming to exceed" : "Warming until any exceeds", (row) => row.needed]]),
    ...(isMonitor ? [] : [["Monitors newly above", (row) => `${row.newly} of ${row.count}`]]),
  ];
  const caption = `${home.title}: unofficial ${data.designValueName} in ${data.unit}, with ${state.words.delta}`;
  const header = [`With ${state.words.delta}`, ...columns.map(([name]) => name)];
  const cells = rows.map((row, i) => [data.answerNames[data.answers[i]], ...columns.map(([, cell]) => (row.count ? cell(row) : "–"))]);
  return [heading(title), now, table(caption, header, cells), gap];
}

// Under one scenario: the monitor that is highest once warmed, and when the first would exceed.
function warmedPeak({ change, warmed, toExceed, isNew }, valid, estimated, top) {
  const own = estimated.filter((it) => isKnown(warmed[it.index]));
  const after = (it) => (own.includes(it) ? warmed[it.index] : it.design_value);
  const highest = valid.reduce((a, b) => (after(b) > after(a) ? b : a), top);
  const soonest = Math.min(...own.map((it) => toExceed[it.index]).filter(isKnown));
  return {
    highest,
    change: change(highest.index),
    warmed: after(highest),
    needed: isKnown(soonest) ? `${soonest.toFixed(1)} ${data.deltaUnit}` : `Over ${data.mostSearched} ${data.deltaUnit}`,
    newly: own.filter((it) => isNew[it.index] === 1).length,
    count: own.length,
  };
}

function people({ place, level, values, words }, home) {
  const area = home.kind === "monitor" ? countyOf(home) : home;
  if (!isKnown(area?.population)) return [];
  const [rising, falling, unsupported] = values.people[level].map((counts) => counts[area.index]);
  const rest = area.population - rising - falling - unsupported;
  const counts = [
    [rising, `${data.all} assumptions give a rise`],
    [falling, `${data.all} assumptions give a fall`],
    [rest > 3 ? rest : 0, `the direction depends on ${data.topic}`], // Each count was rounded.
    [unsupported, "the data are too thin"],
  ].filter(([count]) => count > 0).sort(([a], [b]) => b - a);
  const shares = counts.map(([count, where], i) => `${counts.length > 1 ? percent(count / area.population) : "all"}${i ? "" : " live"} where ${where}`);
  const signs = isKnown(rising) && shares.length ? ` For a ${words.quantile} over the whole season, ${listed(shares)}.` : "";
  return [heading(`People${area === place ? "" : ` of ${area.name}`}`), paragraph(`${whole(area.population)} residents.${signs}`)];
}
