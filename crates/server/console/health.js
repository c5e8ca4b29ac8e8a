// A card for each registry, filter and blocklist, kept up to date.

import { call, connection } from "./api.js";
import { sparkline } from "./charts.js";
import { byId, html } from "./dom.js";
import * as format from "./format.js";
import { MOST_FILTERS, ofBlocklist, ofFilter, ofRegistry } from "./units.js";

const EVERY_MS = 1000;
const HISTORY = 60;
const [grid, note] = ["cards", "health-note"].map(byId);
let cards = new Map();

/** A card keeps its elements, so that what a reader has selected or hears is not replaced each second. */
class Card {
  pill = html("span", { class: "pill" });
  warning = html("p", { role: "status" });
  bar = html("div");
  meter = html("div", { class: "meter", role: "meter", "aria-label": "Share of the error rate used" }, this.bar);
  facts = html("dl");
  chart = html("div");
  caption = html("figcaption");
  rates = [];

  constructor({ name, kind }) {
    const title = html("div", {}, html("h3", {}, name), html("small", {}, kind));
    this.node = html("article", {}, html("div", { class: "row between" }, title, this.pill),
      this.warning, this.meter, this.facts, html("figure", {}, this.chart, this.caption));
  }

  show({ state, tone, warning = "", used, facts, activity }, now) {
    this.node.className = `card unit ${tone}`;
    write(this.pill, state);
    write(this.warning, warning);
    this.bar.style.width = format.percent(Math.min(used, 1));
    this.meter.setAttribute("aria-valuenow", Math.round(100 * Math.min(used, 1)));
    const cells = Object.entries(facts).flat();
    if (cells.length !== this.facts.children.length) {
      this.facts.replaceChildren(...cells.map((_, index) => html(index % 2 ? "dd" : "dt")));
    }
    cells.forEach((text, index) => write(this.facts.children[index], text));
    this.plot(activity, now);
  }

  plot([what, count], now) {
    // A count falls when the server restarts.
    if (this.last) this.rates.push((1000 * Math.max(count - this.last.count, 0)) / (now - this.last.now));
    this.last = { count, now };
    this.rates = this.rates.slice(-HISTORY);
    this.chart.replaceChildren(sparkline(this.rates, HISTORY, `The ${what} a second, over the last minute`));
    write(this.caption, `${format.count(this.rates.at(-1) ?? 0)} ${what} a second`);
  }
}

function write(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

function draw(units) {
  const now = performance.now();
  cards = new Map(units.map((unit) => [unit.key, cards.get(unit.key) ?? new Card(unit)]));
  units.forEach((unit) => cards.get(unit.key).show(unit, now));
  const nodes = [...cards.values()].map(({ node }) => node);
  const isSame = nodes.length === grid.children.length && nodes.every((node, index) => node === grid.children[index]);
  if (!isSame) grid.replaceChildren(...nodes);
}

async function refresh(onRegistries) {
  const read = async (kind, query) => (await call(`v1/${kind}`, { query })).json;
  const [{ registries }, { filters, total }, { blocklists }] = await Promise.all([
    read("registries"),
    read("filters", { count: MOST_FILTERS }),
    read("blocklists"),
  ]);
  onRegistries(registries);
  draw([...registries.map(ofRegistry), ...filters.map(ofFilter), ...blocklists.map(ofBlocklist)]);
  return total > filters.length ? `These are ${filters.length} of ${format.count(total)} filters.` : "";
}

/** Never returns. Each time that the registries have been read, it gives them to `onRegistries`. */
export async function watchHealth(onRegistries) {
  let wake;
  connection.addEventListener("recover", () => wake?.());
  for (;;) {
    if (!document.hidden) {
      const outcome = await refresh(onRegistries).catch((error) => error);
      grid.classList.toggle("stale", outcome instanceof Error);
      write(note, outcome instanceof Error ? `These figures cannot be read: ${outcome.message}.` : outcome);
    }
    await new Promise((resume) => setTimeout((wake = resume), EVERY_MS));
  }
}
