// Elements and words. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter(Boolean));
  return made;
}

export const number = (n) => n.toLocaleString('en');
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? '' : 's'}`;
export const price = (n) => n.toLocaleString('en', { minimumFractionDigits: 2, maximumFractionDigits: n < 1 ? 4 : 2 });
export const percent = (share) => `${Math.round(share * 100)}%`;
export const joined = (...parts) => parts.filter(Boolean).join(' · ');

export function span(milliseconds) {
  const seconds = Math.max(0, Math.round(milliseconds / 1000));
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  return `${Math.round(seconds / 3600)} h`;
}

// enumWords turns NODE_STATE_READY into "ready". A value newer than this page arrives as a number.
export const enumWords = (value, prefix) => String(value).replace(prefix, '').replaceAll('_', ' ').toLowerCase();

export function sentence(reason) {
  const words = reason?.message || reason?.code || '';
  // A name keeps its spelling at the start of a sentence.
  const named = Object.values(reason?.facts ?? {}).some((fact) => fact && words.startsWith(fact));
  return words && `${named ? words[0] : words[0].toUpperCase()}${words.slice(1)}.`;
}

export const wordsOf = (reason) => `${reason?.message ?? ''} ${reason?.code ?? ''}`;

// mentions tells whether any of the texts has the query, which is in lower case. All have an empty one.
export const mentions = (query, ...texts) => texts.some((text) => (text ?? '').toLowerCase().includes(query));

export const remedy = (reason) => reason?.remedy && element('p', 'remedy', reason.remedy);
export const chip = (tone, words) => element('span', `chip ${tone}`, words);
