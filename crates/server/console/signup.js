// The field that checks as one types, and claims.

import { askForToken, call, connection, turns } from "./api.js";
import { announce, byId, html } from "./dom.js";

const PAUSE_MS = 60;
const [field, choice, claimButton, verdict, offers] = ["id", "registry", "claim", "verdict", "offers"].map(byId);
const nextTurn = turns();
// Only this page can release what it has claimed, and it can repeat a claim whose answer was lost.
const owner = `console-${crypto.getRandomValues(new BigUint64Array(1))[0].toString(36)}`;
let registries = [];
let isComposing = false;

const STEPS = {
  idle: ["Make one key of all its spellings", "Say “no” for certain, or “maybe”", "Have the last word"],
  "invalid rules": ["Rejected it", "Not asked", "Not asked"],
  "taken rules": ["It is reserved", "Not asked", "Not asked"],
  "available filter": ["It is valid", "No: it has never been seen", "Not asked"],
  "available database": ["It is valid", "Could not rule it out", "No row holds it"],
  "taken database": ["It is valid", "Maybe", "A row holds it"],
  "invalid database": ["It is valid", "Could not judge it", "The column cannot hold it"],
  "claimed database": ["It is valid", "Never decides a claim", "The UNIQUE index took it"],
  "lost database": ["It is valid", "Never decides a claim", "The UNIQUE index refused it"],
};
const TONES = { available: "good", claimed: "good", taken: "warn", lost: "warn", invalid: "bad" };

const route = (action, registry = choice.value) => `v1/registries/${encodeURIComponent(registry)}/${action}`;
const offer = (label, click) => html("button", { type: "button", class: "quiet", click }, label);

function showWay(status, decider, milliseconds) {
  const steps = [...byId("way").children];
  const last = steps.findIndex((step) => step.dataset.step === decider);
  const sentences = STEPS[`${status} ${decider}`] ?? STEPS.idle;
  steps.forEach((step, index) => {
    step.className = index === last ? `decided ${TONES[status]}` : index < last ? "passed" : "";
    step.lastElementChild.textContent = sentences[index];
  });
  byId("timing").textContent = decider
    ? `Decided by the ${decider} in ${milliseconds.toFixed(1)} ms, there and back.`
    : "\u00a0";
}

function clear() {
  verdict.replaceChildren();
  offers.replaceChildren();
  claimButton.disabled = true;
  showWay();
}

function showFailure(headline, error) {
  clear();
  announce(verdict, "bad", headline, `The cause: ${error.message}.`);
  if (error.status === 403) askForToken("Claiming needs the full token.");
}

async function suggest(id, isNewest) {
  // The verdict stands without them.
  const reply = await call(route("suggest"), { query: { id, count: 3 } }).catch(() => null);
  if (!reply || !isNewest()) return;
  const take = (name) => () => {
    field.value = name;
    field.focus();
    check();
  };
  offers.replaceChildren(...reply.json.suggestions.map((name) => offer(name, take(name))));
}

async function check() {
  const [isNewest, id] = [nextTurn(), field.value];
  const registry = registries.find(({ name }) => name === choice.value);
  claimButton.disabled = true;
  if (!id || !registry) return clear();
  await new Promise((resume) => setTimeout(resume, PAUSE_MS));
  if (!isNewest()) return;
  const reply = await call(route("check"), { query: { id } }).catch((error) => ({ error }));
  if (!isNewest()) return;
  if (reply.error) return showFailure("Not known.", reply.error);

  const { status, decided_by: decider, reason } = reply.json;
  clear();
  // A Korean keyboard keeps the last syllable open, so text is checked while it is being composed.
  // But half a syllable is no mistake yet.
  if (status === "invalid" && isComposing) return;
  showWay(status, decider, reply.milliseconds);
  if (status === "invalid") return announce(verdict, "bad", "Invalid:", `${reason}.`);
  if (status === "taken") {
    announce(verdict, "warn", "Taken.", `“${id}” is ${decider === "rules" ? "reserved" : "in use"}.`);
    return suggest(id, isNewest);
  }
  claimButton.disabled = registry.kind !== "owned";
  const rest = claimButton.disabled ? "The application that owns this table can sign it up." : "Claim it to make it yours.";
  announce(verdict, "good", "Available.", `“${id}” is free. ${rest}`);
}

async function claim() {
  const [isNewest, id, registry] = [nextTurn(), field.value, choice.value];
  const send = (action) => call(route(action, registry), { method: "POST", body: { id, owner } });
  claimButton.disabled = true;
  field.focus();
  const reply = await send("claim").catch((error) => ({ error }));
  if (!isNewest()) return;
  if (reply.error) return showFailure("The claim was not confirmed.", reply.error);
  if (reply.json.status === "claimed") {
    showWay("claimed", "database", reply.milliseconds);
    announce(verdict, "good", "Claimed.", `“${id}” is yours, and on disk.`);
    const release = () => {
      field.focus();
      send("release").then(check, (error) => showFailure("It was not released.", error));
    };
    return offers.replaceChildren(offer("Release it", release));
  }
  showWay("lost", "database", reply.milliseconds);
  announce(verdict, "warn", "Taken.", `Someone else claimed “${id}” after it was checked.`);
  return suggest(id, isNewest);
}

export function offerRegistries(found) {
  const names = (list) => JSON.stringify(list.map(({ name, kind }) => [name, kind]));
  field.disabled = found.length === 0;
  choice.hidden = field.disabled;
  if (field.disabled) announce(verdict, "", "No registry.", "Add one to bloomgate.toml to check IDs here.");
  if (names(found) === names(registries)) return;
  registries = found;
  choice.replaceChildren(...found.map(({ name }) => html("option", {}, name)));
  check();
}

field.addEventListener("input", (event) => {
  isComposing = event.isComposing;
  check();
});
field.addEventListener("compositionend", () => {
  isComposing = false;
  check();
});
choice.addEventListener("change", check);
connection.addEventListener("recover", check);
byId("signup-form").addEventListener("submit", (event) => {
  event.preventDefault();
  claim();
});
showWay();
