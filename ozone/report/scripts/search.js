// The search box: a list of matches that works by pointer and by keyboard.

import { byId, data } from "data.js";
import { briefings, cities, named } from "places.js";
import { element, whole } from "text.js";

const MOST = 10;
const SHORT = { saint: "st", sainte: "ste", fort: "ft", mount: "mt" };
// Among matches that are as good, these come in this order. Cities and counties go by their people.
const RANKS = { region: 0, state: 1, area: 2, briefing: 3, city: 4, county: 4, monitor: 5 };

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
  const spellings = (it) => [it, [...it, ...code], [...it, ...state]].map(joined);
  const names = spellings(name);
  if (place.kind === "briefing") names.push(joined(wordsOf(place.title.split(/[-/,]/)[0])));
  const bare = place.kind === "county" ? spellings(name.slice(0, -1)) : [];
  const words = [...name, ...name.map((word) => joined([word])), ...code, ...state, ...id, place.kind];
  return { place, names: [...names, ...id, ...(place.kind === "state" ? code : [])], bare, words };
}

// Whole names come first, then counties without that word, then names that begin so, then any that have all the words.
export function search(text) {
  entries ??= [...named, ...briefings, ...cities].sort((a, b) => RANKS[a.kind] - RANKS[b.kind] || (b.size ?? 0) - (a.size ?? 0)).map(entryOf);
  const words = wordsOf(text);
  const asked = joined(words);
  if (!asked) return named.filter((place) => text.trim() && place.title.includes(text.trim()));
  const ranks = [[], [], [], []];
  for (const { place, names, bare, words: own } of entries) {
    if (names.includes(asked)) ranks[0].push(place);
    else if (bare.includes(asked)) ranks[1].push(place);
    else if (names[0].startsWith(asked)) ranks[2].push(place);
    else if (words.every((word) => own.some((it) => it.startsWith(word) || it === joined([word])))) ranks[3].push(place);
  }
  return ranks.flat();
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

  function close() {
    show([]);
    status.textContent = "";
  }

  function choose(place) {
    box.value = "";
    close();
    pin(place);
  }

  function look() {
    const found = search(box.value);
    show(found.slice(0, MOST));
    status.textContent = "";
    if (found.length > MOST) status.textContent = `The first ${MOST} of ${whole(found.length)} matches. Type more, or add the state.`;
    if (box.value.trim() && !found.length) status.textContent = `Nothing by that name. This report covers ${data.region}. For a small town, try its county.`;
  }

  box.addEventListener("input", look);
  box.addEventListener("focus", () => box.value && look());
  box.addEventListener("blur", close);
  list.addEventListener("mousedown", (event) => event.preventDefault()); // The box keeps the focus.
  box.addEventListener("keydown", (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (!matches.length) return;
    if (step) show(matches, (active + step + matches.length) % matches.length);
    else if (event.key === "Enter") choose(matches[active]);
    else if (event.key === "Escape") close();
    else return;
    event.preventDefault();
  });
}
