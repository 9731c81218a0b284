// Keeping the map, the pinned place, the tables and the address in step with the controls.

import { addressOf, menus, readAddress, ticks } from "address.js";
import { showCard } from "card.js";
import { byId, load } from "data.js";
import { watchDownloads } from "files.js";
import { saveImage } from "image.js";
import { layerOf } from "layers.js";
import { showMap, watchMap } from "map.js";
import { colourCells } from "paint.js";
import { watchSearch } from "search.js";
import { placeTables } from "tables.js";

const tables = placeTables(pinFromTable, writeAddress);
const TITLE = document.title;
let [state, place, turn] = [undefined, undefined, 0];

async function update() {
  const own = ++turn;
  document.body.setAttribute("aria-busy", "true");
  const [delta, period] = ["delta", "period"].map((id) => byId(id).selectedIndex);
  const values = state?.loaded === `${delta} ${period}` ? state.values : await load(delta, period);
  if (own !== turn) return; // A later choice has overtaken this one.
  state = {
    place, values, loaded: `${delta} ${period}`,
    show: byId("show").value,
    level: byId("quantile").selectedIndex,
    words: Object.fromEntries(menus.map((menu) => [menu.id, menu.selectedOptions[0].dataset.phrase])),
    ...Object.fromEntries(ticks.map((tick) => [tick.id, tick.checked])),
  };
  state.layer = layerOf(state);
  state.cells = colourCells(state.layer, values.supported);
  document.title = place ? `${place.title} · ${TITLE}` : TITLE;
  byId("zoom").disabled = place?.x == null;
  showCard(state);
  showMap(state);
  for (const table of tables) table.show(state);
  document.body.setAttribute("aria-busy", "false");
}

function writeAddress() {
  history.replaceState(null, "", addressOf(place, tables));
}

function change() {
  byId("link-note").textContent = "";
  writeAddress();
  return update();
}

function goTo(target) {
  target.focus({ preventScroll: true });
  target.scrollIntoView({ block: target.id === "place" ? "nearest" : "start" });
}

async function pin(next) {
  place = next;
  await change();
  if (place) goTo(byId("place"));
  else byId("search").focus();
}

// This leaves a step in the history, so that Back returns to the row.
function pinFromTable(next, table) {
  history.replaceState({ row: next.key }, "", addressOf(place, tables, table));
  history.pushState(null, "", addressOf(next, tables));
  return pin(next);
}

// The map keeps the focus. The card is brought into view only where the map stays beside it.
async function pinFromMap(next) {
  place = next;
  await change();
  if (getComputedStyle(byId("explorer")).position === "sticky") byId("place").scrollIntoView({ block: "nearest" });
}

async function follow() {
  const asked = readAddress(tables);
  place = asked.place;
  byId("link-note").textContent = asked.missing.length ? `The link asks for what this report lacks: ${asked.missing.join(", ")}.` : "";
  await update();
  if (asked.at) {
    goTo(asked.at.section);
    asked.at.focusOn(history.state?.row);
  } else if (place) goTo(byId("place"));
}

watchSearch(pin);
watchMap(pinFromMap);
const leaveRoomForBanners = () => document.documentElement.style.setProperty("--banners", `${byId("banners").offsetHeight}px`);
new ResizeObserver(leaveRoomForBanners).observe(byId("banners"));
leaveRoomForBanners();
// Browsers scroll to what takes the focus only when none of it is in view.
addEventListener("focusin", ({ target }) => {
  if (target.tabIndex >= 0 && target.matches(":focus-visible")) target.scrollIntoView({ block: "nearest", inline: "nearest" });
});
addEventListener("hashchange", follow);
byId("controls").addEventListener("change", change);
byId("save-image").onclick = () => saveImage(state);
byId("unpin").onclick = () => pin();
byId("print").onclick = () => print();
watchDownloads(document);
// Following a link within the page must not replace the case in the address.
for (const link of document.querySelectorAll("a[href^='#']")) {
  link.onclick = (event) => {
    event.preventDefault();
    goTo(byId(link.hash.slice(1)));
  };
}
await follow();
document.body.dataset.ready = "true";
