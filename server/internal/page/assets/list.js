// A feed: a list that starts short, and grows when asked.

import { fill, keyed } from './patch.js';
import { byId, element, number } from './text.js';

const firstListed = 12;
const moreListed = 100;

export function entry(key, title, badge, ...body) {
  return keyed(key, element('li', '', element('div', 'entry-head', element('h3', '', title), badge), ...body));
}

export const line = (key, className, words) => words && keyed(key, element('p', className, words));

export class Feed {
  constructor(id) {
    this.root = byId(id);
    this.limit = firstListed;
    this.root.addEventListener('click', ({ target }) => {
      if (!target.matches('button.more')) return;
      this.limit += moreListed;
      this.show(...this.shown);
    });
  }

  // show lists the items as toEntry words them. Without any it says nothing, and after the last, footnote.
  show(items, toEntry, nothing, footnote) {
    this.shown = [items, toEntry, nothing, footnote];
    const unlisted = items.length - this.limit;
    fill(this.root, [
      ...items.slice(0, this.limit).map(toEntry),
      items.length === 0 && element('li', 'none', nothing),
      unlisted > 0 && keyed('more', element('li', '', element('button', 'more', `Show more (${number(unlisted)} left)`))),
      unlisted <= 0 && footnote && keyed('footnote', element('li', 'muted', footnote)),
    ]);
  }
}
