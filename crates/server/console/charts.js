import { svg } from "./dom.js";
import * as format from "./format.js";

const line = (points) => points.map((point) => point.map((place) => place.toFixed(1)).join(",")).join(" ");

/** The newest of `values` is at the right edge, and `room` of them fill the width. */
export function sparkline(values, room, label) {
  const most = Math.max(1, ...values);
  const points = values.map((value, index) => [room - values.length + index, 98 - (94 * value) / most]);
  const floor = [[room - 1, 100], [room - values.length, 100]];
  return svg(
    "svg",
    { class: "spark", viewBox: `0 0 ${room - 1} 100`, preserveAspectRatio: "none", role: "img", "aria-label": label },
    svg("polygon", { class: "area", points: line([...points, ...floor]) }),
    svg("polyline", { class: "curve", points: line(points) }),
  );
}

/** A plan's rate against its keys, on a scale of powers of ten. */
export function ratePlot({ capacity, error_rate: target, filling }) {
  const [left, right, top, bottom] = [56, 424, 10, 190];
  const highest = Math.ceil(Math.log10(Math.max(target, filling.at(-1).error_rate)));
  const lowest = Math.floor(Math.log10(target)) - 3;
  const x = (keys) => left + ((right - left) * keys) / (2 * capacity);
  const y = (power) => top + ((bottom - top) * (highest - power)) / (highest - lowest);
  const all = filling.map(({ keys, error_rate }) => [x(keys), y(Math.log10(error_rate))]).filter(([, y]) => y <= bottom);
  const within = all.filter(([place]) => place <= x(capacity));

  const parts = [];
  for (let power = highest; power >= lowest; power -= Math.ceil((highest - lowest) / 6)) {
    parts.push(svg("line", { class: "rule", x1: left, x2: right, y1: y(power), y2: y(power) }));
    parts.push(svg("text", { class: "end", x: left - 8, y: y(power) + 4 }, format.rate(10 ** power)));
  }
  for (const keys of [0, capacity, 2 * capacity]) {
    parts.push(svg("text", { x: x(keys), y: bottom + 20 }, format.compact(keys) + (keys === capacity ? " keys" : "")));
  }
  parts.push(
    svg("line", { class: "mark", x1: x(capacity), x2: x(capacity), y1: top, y2: bottom }),
    svg("polyline", { class: "curve", points: line(within) }),
    svg("polyline", { class: "curve beyond", points: line(all.filter(([place]) => place >= x(capacity))) }),
    ...within.slice(-1).map(([cx, cy]) => svg("circle", { class: "dot", cx, cy, r: 4 })),
  );
  const label = `At twice its capacity, a filter that could not grow would reach ${format.rate(filling.at(-1).error_rate)}`;
  return svg("svg", { viewBox: "0 0 445 216", role: "img", "aria-label": label }, ...parts);
}
