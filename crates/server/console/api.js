// Calls to the server, with the token, and the banners for when they fail.

import { byId } from "./dom.js";

const PATIENCE_MS = 10_000;
const form = byId("token-form");

/** Fires "recover" when calls work again: the server is back, or a token was given. */
export const connection = new EventTarget();

function setDown(isDown) {
  const wasDown = !byId("down").hidden;
  byId("down").hidden = !isDown;
  if (wasDown && !isDown) connection.dispatchEvent(new Event("recover"));
}

export function askForToken(reason) {
  byId("token-reason").textContent = reason;
  if (!form.hidden) return;
  form.hidden = false;
  byId("token").focus();
}

/** Gives the status, the body and the time taken. A problem, or no answer at all, is thrown. */
export async function call(path, { method = "GET", query = {}, body } = {}) {
  const token = sessionStorage.getItem("token");
  const started = performance.now();
  let response, text;
  try {
    response = await fetch(`${path}?${new URLSearchParams(query)}`, {
      method,
      headers: token ? { authorization: `Bearer ${token}` } : {},
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    text = await response.text();
  } catch {
    setDown(true);
    throw new Error("the server does not answer");
  }
  const milliseconds = performance.now() - started;
  const { status, headers } = response;
  const type = headers.get("content-type") ?? "";
  // These come from a proxy that cannot reach the server.
  setDown(status === 502 || status === 504);
  if (status === 401 && token === sessionStorage.getItem("token")) {
    askForToken(token ? "The server does not accept that token." : "This server needs a token.");
  }
  if (type.includes("problem")) throw Object.assign(new Error(JSON.parse(text).detail), { status });
  if (!response.ok && !type.includes("json")) throw new Error(`the server answered ${status}`);
  return { status, milliseconds, json: type.includes("json") ? JSON.parse(text) : null };
}

/** Replies can overtake each other. Each turn gives a test of whether it is still the newest. */
export function turns() {
  let newest = 0;
  return () => {
    const turn = ++newest;
    return () => turn === newest;
  };
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem("token", byId("token").value.trim());
  form.reset();
  form.hidden = true;
  byId("change-token").hidden = false;
  byId("id").focus();
  connection.dispatchEvent(new Event("recover"));
});
byId("change-token").hidden = !sessionStorage.getItem("token");
byId("change-token").addEventListener("click", () => askForToken("Give another token."));
