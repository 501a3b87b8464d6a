// What a group has of its catalogue. Only the offerings in use are listed, however many it has.

import { keyed } from './patch.js';
import { chip, count, element, joined, mentions, number, price } from './text.js';

const listedOpenly = 5;
const mostListed = 200;

export function catalogueSummary({ catalogue, hourlyCost }) {
  return joined(
    hourlyCost !== undefined && `${price(hourlyCost)} an hour`,
    catalogue.usable === catalogue.listed ? count(catalogue.listed, 'offering') : `${number(catalogue.usable)} of ${count(catalogue.listed, 'offering')}`,
  );
}

export const shortageChip = ({ catalogue }) => catalogue?.unavailable > 0 && chip('warn', `${count(catalogue.unavailable, 'offering')} unavailable`);

export const offeringsFound = (group, query) => (group?.catalogue?.offerings ?? []).filter(({ id, capacityType }) => mentions(query, id, capacityType));

function row({ id, capacityType, hourlyPrice, nodes, upcomingNodes, addedNodes }) {
  const coming = upcomingNodes + addedNodes;
  return keyed(id, element('li', '',
    element('span', 'offering', id || 'Of no known offering'),
    element('span', 'muted', joined(
      !id.includes(capacityType) && capacityType,
      nodes > 0 && count(nodes, 'node'),
      coming > 0 && `${number(coming)} coming`,
      hourlyPrice === undefined ? 'no price' : `${price(hourlyPrice)} each`,
    ))));
}

// offeringList has those that are growing first, then the dearest, as the backend orders them. All but a few are folded away.
export function offeringList(found) {
  const grows = ({ upcomingNodes, addedNodes }) => upcomingNodes + addedNodes > 0;
  const offerings = found.toSorted((a, b) => grows(b) - grows(a));
  const [first, rest] = [offerings.slice(0, listedOpenly), offerings.slice(listedOpenly)];
  const unlisted = offerings.length - mostListed;
  return [
    first.length > 0 && element('ul', '', ...first.map(row)),
    rest.length > 0 && element('details', '',
      element('summary', '', `${count(rest.length, 'more offering')} in use`),
      element('ul', '', ...offerings.slice(listedOpenly, mostListed).map(row)),
      unlisted > 0 && element('p', 'muted', `${number(unlisted)} more are not listed. Search to find them.`)),
  ];
}
