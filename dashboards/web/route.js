// All that a page shows follows from its address, so every view can be shared as a link.

/** @typedef {Record<string, string | number | null | undefined>} Changes */

/** @returns {{page: string, query: URLSearchParams}} */
export function here() {
  const [, page, query] = /^#?\/?([a-z]*)\??(.*)$/s.exec(location.hash) ?? [];
  return { page: page || "overview", query: new URLSearchParams(query) };
}

/** @param {Changes} changes @param {URLSearchParams} base @returns {URLSearchParams} */
function merged(changes, base = new URLSearchParams()) {
  for (const [key, value] of Object.entries(changes)) {
    if (value === null || value === undefined) base.delete(key);
    else base.set(key, String(value));
  }
  return base;
}

/** @param {string} page @param {Changes} query @returns {string} */
export const to = (page, query = {}) => `#/${page}?${merged(query)}`;

/** This page with some changes. @param {Changes} changes @returns {string} */
export const changed = (changes) => `#/${here().page}?${merged(changes, here().query)}`;

/**
 * @template {keyof Views} Name
 * @param {Name} view @param {Changes} query @returns {Promise<Views[Name]>}
 */
export async function load(view, query = {}) {
  const response = await fetch(`/_bursar/data/${view}?${merged(query)}`);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
