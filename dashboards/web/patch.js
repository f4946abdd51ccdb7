// Brings what is shown up to date in place, so that focus, scrolling, selection and clicks survive.

const HANDLERS = /** @type {const} */ (["onclick", "onkeydown", "oninput", "onchange"]);
const LISTS = "tbody, ul, ol";

/**
 * @typedef {object} Update
 * @property {boolean} isAskedFor the user has gone to another address, so nothing need stand still
 * @property {boolean} isIncomplete set when something was left as it was, since the user is at it
 */

/** Nodes that are alike in this can stand for each other. @param {Node} node @returns {string} */
function kind(node) {
  if (!(node instanceof Element)) return "";
  const key = node.getAttribute("data-key");
  return key === null ? `${node.nodeName}.${node.classList.item(0)}` : `${node.nodeName}#${key}`;
}

/** @param {Node} node @returns {boolean} */
function isSelected(node) {
  const selection = getSelection();
  return selection !== null && !selection.isCollapsed && selection.containsNode(node, true);
}

/** @param {Element} element @returns {boolean} */
const isListInUse = (element) =>
  element.matches(LISTS) && (element.matches(":hover, :focus-within") || isSelected(element));

/** Pairs each new node with the first free old one of its kind. @param {Node[]} old @param {Node[]} wanted @returns {Map<Node, Node>} */
function pair(old, wanted) {
  /** @type {Map<string, Node[]>} */
  const free = new Map();
  for (const node of old) free.set(kind(node), [...(free.get(kind(node)) ?? []), node]);
  return new Map(wanted.map((node) => [node, free.get(kind(node))?.shift() ?? node]));
}

/** @param {Element} parent @param {Node[]} wanted @param {Update} update */
export function patchChildren(parent, wanted, update) {
  const old = [...parent.childNodes];
  const pairs = pair(old, wanted);
  for (const [model, node] of pairs) if (node !== model) patch(node, model, update);
  const nodes = [...pairs.values()];
  if (nodes.length === old.length && nodes.every((node, at) => node === old[at])) return;

  if (!update.isAskedFor && isListInUse(parent)) {
    parent.append(...nodes.filter((node) => node.parentNode !== parent));
    update.isIncomplete = true;
    return;
  }
  const kept = new Set(nodes);
  for (const node of old) if (!kept.has(node)) node.remove();
  for (const [at, node] of nodes.entries()) {
    if (parent.childNodes[at] !== node) parent.insertBefore(node, parent.childNodes[at] ?? null);
  }
}

/** @param {Node} node @param {Node} model @param {Update} update */
function patch(node, model, update) {
  if (node instanceof Element && model instanceof Element) {
    patchAttributes(node, model);
    patchChildren(node, [...model.childNodes], update);
  } else if (node.nodeValue !== model.nodeValue) {
    if (!update.isAskedFor && isSelected(node)) update.isIncomplete = true;
    else node.nodeValue = model.nodeValue;
  }
}

/** @param {Element} element @param {Element} model */
function patchAttributes(element, model) {
  // Whether details are open is the user's choice.
  const names = [...element.getAttributeNames(), ...model.getAttributeNames()].filter(
    (name) => name !== "open",
  );
  for (const name of new Set(names)) {
    const value = model.getAttribute(name);
    if (value === element.getAttribute(name)) continue;
    if (value === null) element.removeAttribute(name);
    // The content policy forbids the attribute, and allows the property.
    else if (name === "style") /** @type {HTMLElement} */ (element).style.cssText = value;
    else element.setAttribute(name, value);
  }
  if (element instanceof HTMLElement && model instanceof HTMLElement) {
    for (const handler of HANDLERS) Object.assign(element, { [handler]: model[handler] });
  }
  const isIdleInput = element instanceof HTMLInputElement && element !== document.activeElement;
  if (isIdleInput) element.value = element.defaultValue;
}
