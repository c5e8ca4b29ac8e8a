// Builds elements. Strings become text nodes, so nothing that a user typed is ever read as markup.

export const byId = (id) => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

export const html = (tag, attributes = {}, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** Shows a sentence that starts with a few words in the colour of `tone`. */
export function announce(node, tone, headline, rest = "") {
  node.className = tone;
  node.replaceChildren(html("b", {}, headline), " ", rest);
}
