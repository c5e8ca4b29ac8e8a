// A Bloom filter of eight bits and two hashes, to play with.

import { announce, byId, html, svg } from "./dom.js";

const BITS = 8;
const MOST_KEYS = 5;
// These put alice on bits 1 and 5, carl on 3 and 5, and bob on 1 and 3.
const SEEDS = [416, 352];
const field = byId("toy-key");
let keys, bits, deleted;

function hash(seed, key) {
  const mixed = new TextEncoder().encode(key).reduce((sum, byte) => Math.imul(sum ^ byte, 16777619), seed);
  return Math.imul(mixed ^ (mixed >>> 15), 0x2c1b3c6d) >>> 29;
}

const bitsOf = (key) => [...new Set(SEEDS.map((seed) => hash(seed, key)))];
const passes = (key) => bitsOf(key).every((bit) => bits.has(bit));
const list = (items) => new Intl.ListFormat("en").format(items.map(String));
const named = (places) => `${places.length > 1 ? "bits" : "bit"} ${list(places)}`;
const asked = () => field.value.trim().normalize();

function answer(key) {
  const unset = bitsOf(key).filter((bit) => !bits.has(bit));
  const found = `${key} is on ${named(bitsOf(key))}`;
  if (unset.length > 0) {
    const clear = `${named(unset)} ${unset.length > 1 ? "are" : "is"} clear`;
    return keys.includes(key)
      ? ["bad", "No, and that is wrong.", `${key} was added, but ${clear} now.`]
      : ["good", "No, for certain.", `${found}, and ${clear}. Adding it would have set its bits.`];
  }
  if (keys.includes(key)) return ["good", "Maybe, and it is there.", `${found}, which it set itself.`];
  const setters = keys.filter((other) => bitsOf(other).some((bit) => bitsOf(key).includes(bit)));
  return ["warn", "Maybe: a false positive.",
    `${found}, set by ${list(setters)}. It is not there, but only something exact, such as a database, can tell.`];
}

function lesson() {
  const lost = keys.filter((key) => !passes(key));
  if (lost.length > 0) {
    return ["bad", `${list(lost)} ${lost.length > 1 ? "are" : "is"} lost.`,
      `Deleting ${deleted} cleared a bit that another key needs. That is why a Bloom filter never clears one.`];
  }
  return deleted
    ? ["", "No key was lost this time.", "But a filter holds only bits, so it cannot know who else needs them."]
    : ["", "Why not delete?", "A bit does not say who set it. Clear one key’s bits, and see what becomes of the others."];
}

function picture(key, tone) {
  const centre = (bit) => 31 + 54 * bit;
  const linked = (name, tone, x, y, [from, to]) => {
    const curve = (bit) => `M${x},${from} C${x},${(from + to) / 2} ${centre(bit)},${(from + to) / 2} ${centre(bit)},${to}`;
    const links = bitsOf(name).map((bit) => svg("path", { class: "link", d: curve(bit) }));
    return svg("g", { class: tone }, ...links, svg("text", { class: "name", x, y }, name));
  };
  const cell = (_, bit) => svg("g", { class: bits.has(bit) ? "bit set" : "bit" },
    svg("rect", { x: centre(bit) - 23, y: 84, width: 46, height: 52, rx: 8 }),
    svg("text", { class: "value", x: centre(bit), y: 110 }, bits.has(bit) ? "1" : "0"),
    svg("text", { class: "place", x: centre(bit), y: 128 }, `bit ${bit}`));
  const label = bits.size > 0 ? `Set: ${named([...bits].sort())}` : "No bit is set";
  return svg("svg", { viewBox: "0 0 440 220", role: "img", "aria-label": label },
    ...keys.map((name, index) => linked(name, passes(name) ? "" : "bad", (440 * (index + 0.5)) / keys.length, 18, [26, 84])),
    ...Array.from({ length: BITS }, cell),
    ...(key ? [linked(key, tone, 220, 212, [194, 136])] : []));
}

function add(key) {
  keys = [...new Set([...keys, key])];
  bitsOf(key).forEach((bit) => bits.add(bit));
}

function remove(key) {
  keys = keys.filter((other) => other !== key);
  bitsOf(key).forEach((bit) => bits.delete(bit));
  deleted = key;
  field.value = keys.find((other) => !passes(other)) ?? key;
  field.focus();
  draw();
}

function draw() {
  const key = asked();
  const [tone, ...sentences] = key ? answer(key) : ["", "Type a key."];
  announce(byId("toy-answer"), tone, ...sentences);
  announce(byId("toy-lesson"), ...lesson());
  const deleter = (name) => html("button", { class: "quiet", click: () => remove(name) }, `Delete ${name}`);
  byId("toy-keys").replaceChildren(...keys.map(deleter));
  byId("toy-picture").replaceChildren(picture(key, tone));
  byId("toy-add").disabled = !key || (keys.includes(key) ? passes(key) : keys.length >= MOST_KEYS);
}

function reset() {
  [keys, bits, deleted, field.value] = [[], new Set(), null, "bob"];
  ["alice", "carl"].forEach(add);
  draw();
}

field.addEventListener("input", draw);
byId("toy-reset").addEventListener("click", reset);
byId("toy-form").addEventListener("submit", (event) => {
  event.preventDefault();
  add(asked());
  deleted = keys.every(passes) ? null : deleted;
  field.focus();
  draw();
});
reset();
