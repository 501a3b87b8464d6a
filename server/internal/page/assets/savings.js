// What the cluster could cost, and what keeps it from that. It is dear to work out, so it is read less often than the rest.

import { entry, Feed, line } from './list.js';
import { keyed } from './patch.js';
import { count, element, joined, price, remedy, sentence, span } from './text.js';

const readEvery = 15_000;
const namesListed = 3;
const keepersListed = 5;

const feed = new Feed('savings');
let latest;
let nextRead = 0;

async function read() {
  nextRead = Infinity;
  try {
    const response = await fetch(new URL('api/savings', location.origin + location.pathname), {
      headers: { 'X-Requested-With': 'fetch' },
      signal: AbortSignal.timeout(60_000),
    });
    if (!response.ok) throw new Error(`HTTP ${response.status}`);
    latest = await response.json();
  } catch (error) {
    latest = { problem: error.message };
  }
  nextRead = performance.now() + readEvery;
}

const money = (amount) => element('span', 'muted', element('b', '', price(amount)), ' an hour');
const some = (names) => names.slice(0, namesListed).join(', ') + (names.length > namesListed ? ` and ${names.length - namesListed} more` : '');

function outcome({ hourly, removedNodes, addedNodes }) {
  if (removedNodes === 0) return 'no node goes';
  return `${count(removedNodes, 'node')} can go${addedNodes ? ` for ${addedNodes} cheaper` : ''}${hourly > 0 ? `, saving ${price(hourly)} an hour` : ''}`;
}

function totalEntry({ leastHourlyCost, unblocked, blocked, omissions, unpricedGroups }) {
  const priced = leastHourlyCost !== undefined;
  return entry(
    'total', priced ? 'It could cost' : 'No group has a price', priced && money(leastHourlyCost),
    line('unblocked', '', `With nothing changed, ${outcome(unblocked)}.`),
    line('blocked', '', blocked.removedNodes > 0 && `With every blocker cleared, a further ${outcome(blocked)}.`),
    line('omissions', 'muted', priced && omissions.length > 0 && `Without ${omissions.join('; ')}.`),
    line('prices', 'remedy', unpricedGroups.length > 0 && 'plimsoll savings prints a price file to fill in.'),
  );
}

function keeperLines(keeper, shared) {
  const alone = keeper.saving?.removedNodes > 0 && `if only this is cleared, ${outcome(keeper.saving)}`;
  return keyed(keeper.name, element(
    'div', '',
    shared && element('p', '', element('b', '', keeper.name), ` ${joined(`on ${count(keeper.nodes, 'node')}`, alone)}`),
    ...keeper.blockers.flatMap((blocker) => [element('p', '', sentence(blocker)), remedy(blocker)]),
  ));
}

function keptEntry({ nodes, hourlyCost, saving, keepers }) {
  const names = keepers.map((keeper) => keeper.name);
  const title = `${count(nodes.length, 'node')} ${saving ? 'kept by' : 'under half full, needed by'} ${some(names)}`;
  return entry(
    `${Boolean(saving)} ${names.toSorted()[0]}`, title, saving?.hourly > 0 && money(saving.hourly),
    line('outcome', 'muted', joined(hourlyCost > 0 && `Cost: ${price(hourlyCost)} an hour`, saving && `Once cleared, ${outcome(saving)}`)),
    ...keepers.slice(0, keepersListed).map((keeper) => keeperLines(keeper, keepers.length > 1)),
    line('others', 'muted', keepers.length > keepersListed && 'plimsoll savings lists the others.'),
    line('names', 'names', some(nodes.map((node) => node.name))),
  );
}

// showSavings draws what was last read. An answer that comes after a sign-out is therefore never shown.
export function showSavings(now) {
  if (performance.now() >= nextRead) read();
  const savings = latest?.savings;
  if (!savings) {
    feed.show([], keptEntry, latest ? `No estimate: ${latest.problem}` : 'Working it out.');
    return;
  }
  const sets = [...savings.kept.filter((set) => set.saving.removedNodes > 0), ...savings.underused];
  feed.show([savings, ...sets], (item) => (item === savings ? totalEntry(item) : keptEntry(item)), '',
    `Estimated ${span(now - latest.time)} ago, at the load of that moment.`);
}
