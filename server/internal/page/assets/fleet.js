// The groups and their nodes. A node keeps its element from one refresh to the next.

import { catalogueSummary, offeringList, offeringsFound, shortageChip } from './catalogue.js';
import { fullness, showDetail, stateOf } from './detail.js';
import { arrange, fill } from './patch.js';
import { byId, chip, count, element, joined, mentions, number, percent, price, sentence, span, wordsOf } from './text.js';

// Beyond this many in a group, nodes are reached by searching.
const mostDrawn = 5000;
const mostNamed = 200;

const byName = new Intl.Collator('en', { numeric: true }).compare;
const matches = (node, query) => mentions(query, node.name, stateOf(node), node.cordoned ? 'cordoned' : '', wordsOf(node.reason));

const cards = new Map();
let latest;
let chosen;

class GroupCard {
  constructor() {
    this.head = element('div', 'group-head');
    this.berths = element('div', 'berths');
    this.offerings = element('div', 'offerings');
    this.reasons = element('div', 'group-reasons');
    this.root = element('article', 'card group', this.head, this.berths, this.offerings, this.reasons);
    this.tiles = new Map();
  }

  update(group, members, query, now) {
    const offerings = offeringsFound(group, query);
    const offeringIds = new Set(offerings.map(({ id }) => id).filter(Boolean));
    const found = query ? members.filter((node) => matches(node, query) || offeringIds.has(node.offeringId)) : members;
    this.root.hidden = Boolean(query) && found.length + offerings.length === 0;
    fill(this.offerings, offeringList(offerings));
    const starting = members.filter((node) => stateOf(node) === 'starting').length;
    const ordered = query || !group ? 0 : Math.max(0, group.upcomingNodes - starting) + Math.max(0, group.plannedSize - group.targetSize);
    const drawn = found.sort((a, b) => byName(a.name, b.name)).slice(0, query ? mostNamed : mostDrawn);
    this.drawTiles(drawn, Math.min(ordered, mostDrawn), Boolean(query));
    fill(this.head, group ? groupHead(group, now) : [element('h3', '', 'In no group'), element('p', 'muted', count(members.length, 'node'))]);
    fill(this.reasons, [
      found.length > drawn.length && element('p', '', `${number(found.length - drawn.length)} more nodes are not drawn. Search to find them.`),
      ...(group?.reasons ?? []).map((reason) => element('p', '', sentence(reason))),
    ]);
  }

  drawTiles(nodes, ordered, named) {
    const tiles = new Map();
    for (const node of nodes) tiles.set(node.name, paint(this.tiles.get(node.name) ?? element('button'), node, named));
    for (let i = 0; i < ordered; i++) tiles.set(i, this.tiles.get(i) ?? orderedTile());
    this.tiles = tiles;
    const wanted = [...tiles.values()];
    arrange(this.berths, wanted);
    if (wanted.length) wanted[0].tabIndex = 0;
  }
}

function orderedTile() {
  const tile = element('span', 'node starting');
  tile.title = 'Ordered, and not registered yet';
  return tile;
}

// paint shows a node's name in a search's result, and always gives it to screen readers.
function paint(tile, node, named) {
  const full = percent(fullness(node));
  const className = ['node', stateOf(node), node.cordoned && 'cordoned', named && 'named', node.name === chosen && 'chosen'].filter(Boolean).join(' ');
  if (tile.className === className && tile.dataset.full === full) return tile;
  const title = `${node.name}: ${stateOf(node)}, ${node.cordoned ? 'cordoned, ' : ''}${full} full`;
  Object.assign(tile, { className, title, value: node.name, ariaLabel: node.name, tabIndex: -1 });
  fill(tile, [named && node.name]);
  tile.dataset.full = full;
  tile.style.setProperty('--full', full);
  return tile;
}

function groupHead(group, now) {
  const size = group.plannedSize === group.targetSize ? number(group.targetSize) : `${number(group.targetSize)} → ${number(group.plannedSize)}`;
  return [
    element('h3', '', group.id),
    group.mode !== 'Full' && chip('', group.mode),
    group.backoffEndTime && chip('bad', `backing off for ${span(Date.parse(group.backoffEndTime) - now)}`),
    shortageChip(group),
    element('p', 'muted', element('b', '', size), ' ', joined(
      `of ${number(group.minSize)}–${number(group.maxSize)}`,
      group.catalogue ? catalogueSummary(group) : group.hourlyPrice !== undefined && `${price(group.hourlyPrice)} an hour each`,
    )),
  ];
}

function draw() {
  const { report, query, now } = latest;
  const members = new Map(report.groups.map((group) => [group.id, []]));
  const strays = [];
  for (const node of report.nodes) (members.get(node.groupId) ?? strays).push(node);
  const emptyLast = (a, b) => Boolean(b.plannedSize) - Boolean(a.plannedSize);
  const shown = report.groups.toSorted(emptyLast).map((group) => [group.id, group, members.get(group.id)]);
  if (strays.length) shown.push([undefined, undefined, strays]);

  const total = Math.max(report.nodes.length, report.groups.reduce((sum, group) => sum + group.plannedSize, 0));
  byId('groups').className = total > 600 ? 'tiny' : total > 80 ? 'small' : 'large';
  for (const id of cards.keys()) if (!shown.some(([shownId]) => shownId === id)) cards.delete(id);
  const roots = shown.map(([id, group, nodes]) => {
    if (!cards.has(id)) cards.set(id, new GroupCard());
    cards.get(id).update(group, nodes, query, now);
    return cards.get(id).root;
  });
  if (roots.every((root) => root.hidden)) roots.push(element('p', 'card none', query ? 'No node matches.' : 'The provider lists no node groups.'));
  arrange(byId('groups'), roots);
  showDetail(report.nodes.find((node) => node.name === chosen), now);
}

function open(name) {
  chosen = name;
  draw();
  byId('detail').focus();
}

// close gives the focus back to the node's tile, or to the search if that has gone.
function close() {
  const tile = byId('groups').querySelector('.chosen') ?? byId('search');
  chosen = undefined;
  draw();
  tile.focus();
}

byId('groups').addEventListener('click', ({ target }) => target.matches('button.node') && open(target.value));
byId('groups').addEventListener('keydown', ({ key, target }) => {
  if (key === 'ArrowRight') target.nextElementSibling?.focus();
  if (key === 'ArrowLeft') target.previousElementSibling?.focus();
});
byId('close').addEventListener('click', close);
document.addEventListener('keydown', ({ key }) => key === 'Escape' && byId('detail')?.checkVisibility() && close());

export function showFleet(report, query, now) {
  latest = { report, query, now };
  draw();
}
