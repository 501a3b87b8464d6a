// What is about to be saved, and what the emptier nodes that stay cost, by the reason for which they do.

import { fullness, stateOf } from './detail.js';
import { entry, Feed, line } from './list.js';
import { count, element, enumWords, joined, price, remedy, sentence } from './text.js';

const feed = new Feed('savings');
const money = (amount) => element('span', 'muted', element('b', '', price(amount)), ' an hour');

function keptEntry({ code, nodes, cost, unpriced }) {
  const [first] = nodes;
  return entry(
    code, `${count(nodes.length, 'node')} under half full: ${enumWords(code, '')}`, unpriced < nodes.length && money(cost),
    line('why', '', `${first.name}: ${sentence(first.reason)}`),
    line('others', 'muted', joined(nodes.length > 1 && `Search for ${code} to see them all`, unpriced && `${count(unpriced, 'node')} with no price`)),
    remedy(first.reason),
  );
}

function inSightEntry(saving) {
  return entry('in sight', 'In sight', money(saving), line('why', '', 'The removals and replacements in the plan would save this.'));
}

export function showSavings({ totals, groups, nodes }) {
  const prices = new Map(groups.map((group) => [group.id, group.hourlyPrice]));
  const idle = nodes.filter((node) => prices.has(node.groupId) && stateOf(node) === 'ready' && fullness(node) < 0.5);
  const kept = [...Map.groupBy(idle, (node) => node.reason?.code ?? '')].map(([code, members]) => ({
    code,
    nodes: members,
    cost: members.reduce((sum, node) => sum + (prices.get(node.groupId) ?? 0), 0),
    unpriced: members.filter((node) => prices.get(node.groupId) === undefined).length,
  })).sort((a, b) => b.cost - a.cost || b.nodes.length - a.nodes.length);
  feed.show(
    [...(totals.hourlySaving ? [totals.hourlySaving] : []), ...kept],
    (item) => (item.nodes ? keptEntry(item) : inSightEntry(item)),
    'No saving is in sight, and no ready node is under half full.',
    kept.length > 0 && 'A node counts under the first reason found, at its whole price. Its pods would still need room.',
  );
}
