// What the card of a registry, a filter or a blocklist says.

import * as format from "./format.js";

export const MOST_FILTERS = 24;
/** A rate estimated from the bits of a filter that is just full scatters around the one asked for. */
const SCATTER = 1.1;
const NONE = "–";

const share = (part, whole) => (whole > 0 ? format.percent(part / whole) : NONE);

/** The figures that every kind of filter has. */
function bits({ bytes, fill, error_rate: asked, estimated_error_rate: expected }) {
  return {
    used: asked > 0 ? expected / asked : 0,
    facts: {
      "Size": format.size(bytes),
      "Bits set": format.percent(fill),
      "Rate asked for": format.rate(asked),
      "Rate expected": format.rate(expected),
    },
  };
}

export function ofRegistry(registry) {
  const { name, state, reason, checks, filter } = registry;
  const { used, facts } = bits(filter);
  const mood = {
    ready: used > SCATTER
      ? { state: "saturated", tone: "bad", warning: "More checks reach the database than planned. Answers stay exact." }
      : { tone: "good" },
    loading: { tone: "warn", warning: `The database answers meanwhile. ${format.count(registry.loaded)} IDs are read.` },
    bypassed: { tone: "warn", warning: `Every check goes to the database: ${reason}.` },
    unreachable: { tone: "bad", warning: `Checks fail: ${reason}.` },
  }[state];
  return {
    key: `registry ${name}`, name, kind: `${registry.kind} registry, rule ${registry.rule}`, state, used, ...mood,
    facts: {
      "IDs": registry.ids === null ? NONE : format.count(registry.ids),
      ...facts,
      "Rate observed": checks > 0 ? format.rate(filter.observed_error_rate) : NONE,
      "Kept from the database": share(checks - registry.database_queries, checks),
    },
    activity: ["checks", checks],
  };
}

export function ofFilter(filter) {
  const { name, capacity, layers, keys_added: added, window_seconds: window } = filter;
  const { used, facts } = bits(filter);
  let mood = { state: "ready", tone: "good" };
  if (used > SCATTER || (!filter.grows && !window && added >= capacity * (1 - filter.error_rate))) {
    mood = { state: "saturated", tone: "bad", warning: "It is full, and takes no new keys. Make a larger one." };
  } else if (!window && layers > 1) {
    const warning = `It holds its rate in ${layers} layers. One made for this many keys would be smaller and faster.`;
    mood = { state: "grown", tone: "warn", warning };
  }
  return {
    key: `filter ${filter.path}`, name, used, ...mood,
    kind: `filter, rule ${filter.rule}${window ? `, window of ${format.count(window)} s` : ""}`,
    facts: { "Keys": `${format.count(added)} of ${format.compact(capacity)}`, ...facts },
    activity: ["new keys", added],
  };
}

export function ofBlocklist(list) {
  const { name, state, checks, filter } = list;
  const { used, facts } = bits(filter);
  const failure = list.last_refresh?.error;
  return {
    key: `blocklist ${name}`, name, kind: "blocklist", state, used,
    tone: { ready: "good", unavailable: "bad" }[state] ?? "warn",
    warning: failure ? `The last refresh failed: ${failure}.` : "",
    facts: {
      "Entries": format.count(list.entries),
      ...facts,
      "Rate observed": checks > 0 ? format.rate(filter.observed_error_rate) : NONE,
      "Decided by the filter": share(list.decided_by_filter, checks),
      "Blocked": share(list.blocked, checks),
    },
    activity: ["checks", checks],
  };
}
