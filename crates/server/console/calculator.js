// The server does the arithmetic, and reads what was typed.

import { call, connection, turns } from "./api.js";
import { ratePlot } from "./charts.js";
import { byId } from "./dom.js";
import * as format from "./format.js";

const [form, summary, plot] = ["plan-form", "plan-summary", "plan-plot"].map(byId);
const nextTurn = turns();
const SHOW = {
  capacity: (plan) => format.count(plan.capacity),
  error_rate: (plan) => format.rate(plan.error_rate),
  memory: (plan) => format.size(plan.bytes),
};

async function calculate() {
  const [isNewest, unknown, query] = [nextTurn(), form.unknown.value, {}];
  for (const name of Object.keys(SHOW)) {
    form[name].readOnly = name === unknown;
    if (name !== unknown) query[name] = form[name].value;
  }
  const { json: plan, error } = await call("v1/plan", { query }).catch((error) => ({ error }));
  if (!isNewest()) return;
  summary.className = error ? "bad" : "";
  form[unknown].value = error ? "" : SHOW[unknown](plan);
  plot.replaceChildren(...(error ? [] : [ratePlot(plan)]));
  if (error) {
    summary.textContent = error.message;
    return;
  }
  const lines = plan.cache_lines === 1 ? "one cache line" : `${plan.cache_lines} cache lines`;
  summary.textContent =
    `That is ${((8 * plan.bytes) / plan.capacity).toFixed(1)} bits a key, and a key touches ${lines}. ` +
    `The textbook filter would take ${format.size(plan.textbook.bits / 8)} and touch ${plan.textbook.hashes}.`;
}

form.addEventListener("input", calculate);
form.addEventListener("submit", (event) => event.preventDefault());
connection.addEventListener("recover", calculate);
calculate();
