// Builds elements. Strings only ever become text nodes, so no name can become markup.

/**
 * @param {string} name a tag, with classes after dots
 * @param {Record<string, string | number | boolean | null | undefined>} attributes `style:NAME` sets a style
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function el(name, attributes = {}, ...children) {
  const [tag = "div", ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  for (const [key, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (key.startsWith("style:")) element.style.setProperty(key.slice(6), String(value));
    else element.setAttribute(key, String(value));
  }
  element.append(...nodes(children));
  return element;
}

/** @param {Child} child @returns {(Node | string)[]} */
export function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  return child ? [child] : [];
}

/** @param {number} share from 0 to 1 @returns {string} */
export const length = (share) => `${Math.max(0, Math.min(1, share || 0)) * 100}%`;
