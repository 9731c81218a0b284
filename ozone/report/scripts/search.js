// The search box: a list of matches that works by pointer and by keyboard.

import { byId, data } from "data.js";
import { briefings, cities, named } from "places.js";
import { element } from "text.js";

const MOST = 10;
const SHORT = { saint: "st", sainte: "ste", fort: "ft", mount: "mt" };
const KINDS = ["region", "state", "area", "briefing", "city", "county", "monitor"];

function wordsOf(text) {
  const plain = text.normalize("NFD").replace(/\p{M}|['’.]|(?<=\d)[- ](?=\d)/gu, "").toLowerCase();
  return plain.split(/[^\p{L}\p{N}]+/u).filter(Boolean);
}

const joined = (words) => words.map((word) => (Object.hasOwn(SHORT, word) ? SHORT[word] : word)).join("");
let entries;

function entryOf(place) {
  const [name, state] = [wordsOf(place.name || place.title), wordsOf(data.stateNames[place.state] ?? "")];
  const code = wordsOf(place.state ?? "");
  const id = wordsOf(place.id ?? "").flatMap((word) => [word, word.replace(/^0+/, "")]);
  const bare = { county: name.slice(0, -1), briefing: wordsOf(place.title.split(/[-/,]/)[0]) }[place.kind] ?? name;
  const names = [name, bare].flatMap((it) => [it, [...it, ...code], [...it, ...state]]).map(joined);
  const words = [...name, ...name.map((word) => joined([word])), ...code, ...state, ...id, place.kind];
  return { place, names: [...names, ...id, ...(place.kind === "state" ? code : [])], words };
}

// Whole names come first, then names that begin so, then any that have all the words.
export function search(text) {
  entries ??= KINDS.flatMap((kind) => [...named, ...briefings, ...cities].filter((it) => it.kind === kind)).map(entryOf);
  const words = wordsOf(text);
  const asked = joined(words);
  if (!asked) return named.filter((place) => text.trim() && place.title.includes(text.trim())).slice(0, MOST);
  const ranks = [[], [], []];
  for (const { place, names, words: own } of entries) {
    if (names.includes(asked)) ranks[0].push(place);
    else if (names[0].startsWith(asked)) ranks[1].push(place);
    else if (words.every((word) => own.some((it) => it.startsWith(word) || it === joined([word])))) ranks[2].push(place);
  }
  return ranks.flat().slice(0, MOST);
}

export function watchSearch(pin) {
  const [box, list, status] = ["search", "matches", "search-status"].map(byId);
  let [matches, active] = [[], 0];

  function show(found, chosen = 0) {
    [matches, active] = [found, chosen];
    list.replaceChildren(...found.map((place, i) => {
      const option = element("li", { id: `match-${i}`, onclick: () => choose(place) }, place.title, element("small", {}, ` ${place.kind}`));
      option.setAttribute("role", "option");
      option.setAttribute("aria-selected", i === active);
      return option;
    }));
    list.hidden = !found.length;
    list.children[active]?.scrollIntoView({ block: "nearest" });
    box.setAttribute("aria-expanded", found.length > 0);
    box.setAttribute("aria-activedescendant", found.length ? `match-${active}` : "");
  }

  function choose(place) {
    box.value = "";
    show([]);
    pin(place);
  }

  function look() {
    show(search(box.value));
    const none = box.value.trim() && !matches.length;
    status.textContent = none ? `Nothing by that name. This report covers ${data.region}. For a small town, try its county.` : "";
  }

  box.addEventListener("input", look);
  box.addEventListener("focus", () => box.value && look());
  box.addEventListener("blur", () => show([]));
  list.addEventListener("mousedown", (event) => event.preventDefault()); // The box keeps the focus.
  box.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!matches.length) return;
    if (step) show(matches, (active + step + matches.length) % matches.length);
    else if (event.key === "Enter") choose(matches[active]);
    else if (event.key === "Escape") show([]);
    else return;
    event.preventDefault();
  });
}
