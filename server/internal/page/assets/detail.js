// The chosen node: its load, and why it stays or goes.

import { fill } from './patch.js';
import { byId, chip, count, element, enumWords, joined, percent, price, remedy, sentence, span } from './text.js';

const tones = { ready: 'good', starting: 'info', unneeded: 'warn', draining: 'warn', unready: 'bad' };

export const stateOf = (node) => enumWords(node.state, 'NODE_STATE_');
export const fullness = (node) => Math.min(1, Math.max(node.cpuShare, node.memoryShare, node.deviceShare ?? 0));

function gauge(name, share) {
  const bar = element('progress');
  bar.value = share;
  return element('label', 'gauge', element('span', '', name), bar, element('span', '', percent(share)));
}

export function showDetail(node, now) {
  byId('detail').hidden = !node;
  if (!node) return;
  const wait = Date.parse(node.dueTime) - now;
  fill(byId('detail-body'), [
    element('h3', '', node.name),
    element('p', 'muted', chip(tones[stateOf(node)], stateOf(node)), node.cordoned && chip('warn', 'cordoned'), ' ',
      joined(node.groupId, count(node.pods, 'pod'), wait > 0 && `drained in ${span(wait)}`)),
    node.offeringId && element('p', 'muted', joined(node.offeringId, node.hourlyPrice !== undefined && `${price(node.hourlyPrice)} an hour`)),
    gauge('CPU', node.cpuShare),
    gauge('Memory', node.memoryShare),
    node.deviceShare !== undefined && gauge('Devices', node.deviceShare),
    element('p', 'why', sentence(node.reason)),
    remedy(node.reason),
  ]);
}
