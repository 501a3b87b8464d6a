// Refreshing in place. What has not changed keeps its nodes, and with them a reader's selection and focus.

// arrange gives a parent these children, and moves as few as it can.
export function arrange(parent, children) {
  const wanted = new Set(children);
  for (const child of [...parent.childNodes]) if (!wanted.has(child)) child.remove();
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else parent.insertBefore(child, next);
  }
}

// keyed marks an element as standing for the same thing from one refresh to the next, wherever it is in its list.
export function keyed(key, made) {
  made.dataset.key = key;
  return made;
}

// fill makes a parent's content equal to the children, which are nodes, strings or nothing.
export function fill(parent, children) {
  const present = Map.groupBy(parent.childNodes, identity);
  const wanted = children.filter(Boolean).map((child) => (typeof child === 'string' ? new Text(child) : child));
  arrange(parent, wanted.map((child) => {
    const old = present.get(identity(child))?.shift();
    if (old) update(old, child);
    return old ?? child;
  }));
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ''}`;

function update(old, next) {
  if (old.isEqualNode(next)) return;
  if (old instanceof Text) {
    rewrite(old, next.data);
    return;
  }
  // Whether details are open is the reader's choice.
  for (const { name } of [...old.attributes]) if (name !== 'open' && !next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  fill(old, [...next.childNodes]);
}

// rewrite replaces only the part that differs, such as the seconds in a sentence.
function rewrite(text, words) {
  const { data } = text;
  const shorter = Math.min(data.length, words.length);
  let head = 0;
  while (head < shorter && data[head] === words[head]) head++;
  let tail = 0;
  while (tail < shorter - head && data.at(-1 - tail) === words.at(-1 - tail)) tail++;
  text.replaceData(head, data.length - head - tail, words.slice(head, words.length - tail));
}
