// Each total, with its history as a step chart.

import { fill } from './patch.js';
import { byId, count, element, joined, number, price, span } from './text.js';

const width = 300;
const height = 60;

const trends = [
  { key: 'replicas', title: 'Replicas', format: number, note: (t) => `${count(t.pods, 'pod')} in all` },
  { key: 'pending', title: 'Pending pods', format: number, note: (t) => (t.pendingPods ? 'without a node' : 'every pod has a node') },
  {
    key: 'nodes', title: 'Nodes', format: number,
    note: (t) => joined(t.upcomingNodes && `${t.upcomingNodes} coming`, t.drainingNodes && `${t.drainingNodes} draining`) || 'none coming or draining',
  },
  {
    key: 'cost', title: 'Cost an hour', format: price, unknown: (t) => t.hourlyCost === undefined,
    note: (t) => (t.hourlyCost === undefined
      ? 'no group has a price'
      : joined(t.omitted && `without ${t.omitted}`, t.hourlySaving && `${price(t.hourlySaving)} could be saved`) || 'no saving in sight'),
  },
];

function shape(tag, attributes) {
  const made = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

class Trend {
  constructor(trend) {
    this.trend = trend;
    this.value = element('p', 'value');
    this.note = element('p', 'muted');
    this.area = shape('path', { class: 'area' });
    this.line = shape('path', { class: 'line' });
    this.cursor = shape('path', { class: 'cursor' });
    this.chart = shape('svg', { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: 'none', role: 'img' });
    this.chart.append(this.area, this.line, this.cursor);
    this.since = element('span');
    this.peak = element('span');
    const card = element('div', `card trend ${trend.key}`, element('h3', '', trend.title), this.value, this.note, this.chart, element('p', 'axis', this.since, this.peak));
    card.id = `trend-${trend.key}`;
    byId('trends').append(card);
    this.chart.addEventListener('pointermove', (event) => point(event.offsetX / this.chart.clientWidth));
    this.chart.addEventListener('pointerleave', () => point(undefined));
  }

  draw({ totals, samples, start, now }, pointer) {
    const { key, title, format, note, unknown } = this.trend;
    const peak = Math.max(...samples.map((s) => s[key]));
    const x = (time) => ((Math.max(time, start) - start) / (now - start) * width).toFixed(1);
    const y = (level) => (height - 1 - (level / (peak || 1)) * (height - 6)).toFixed(1);
    const steps = samples.map((s, i) => (i ? `H${x(s.time)}V${y(s[key])}` : `M0 ${y(s[key])}`)).join('') + `H${width}`;
    this.line.setAttribute('d', steps);
    this.area.setAttribute('d', `${steps}V${height}H0Z`);
    this.cursor.setAttribute('d', pointer === undefined ? '' : `M${pointer * width} 0V${height}`);
    this.chart.setAttribute('aria-label', `${title} over the last ${span(now - start)}, at most ${format(peak)}`);

    const time = start + (pointer ?? 1) * (now - start);
    const shown = samples.findLast((s) => s.time <= time) ?? samples[0];
    fill(this.value, [unknown?.(totals) ? '–' : format(shown[key])]);
    fill(this.note, [pointer === undefined ? note(totals) : `at ${new Date(time).toLocaleTimeString()}`]);
    fill(this.since, [`${span(now - start)} ago`]);
    fill(this.peak, [unknown?.(totals) ? '' : `peak ${format(peak)}`]);
  }
}

const cards = trends.map((trend) => new Trend(trend));
let latest;
let pointer;

function point(share) {
  pointer = share;
  draw();
}

function draw() {
  const { totals, history, now } = latest;
  const start = Math.min(Math.max(history[0].time, now - byId('range').value * 60_000), now - 1000);
  const samples = history.slice(Math.max(0, history.findLastIndex((s) => s.time <= start)));
  for (const card of cards) card.draw({ totals, samples, start, now }, pointer);
}

byId('range').addEventListener('change', draw);

function unpricedNodes({ catalogue, hourlyCost, hourlyPrice, targetSize }) {
  if (!catalogue || hourlyCost === undefined) return hourlyPrice === undefined ? targetSize : 0;
  return catalogue.offerings.reduce((sum, offering) => sum + (offering.hourlyPrice === undefined ? offering.nodes + offering.upcomingNodes : 0), 0);
}

// omitted says what the cost leaves out. An unreadable group that has been read before counts as it was then.
function omitted(totals, groups) {
  const unread = groups.filter((group) => group.targetSize === 0 && group.reasons.some(({ code }) => code === 'GROUP_UNREADABLE'));
  const unpriced = groups.reduce((sum, group) => sum + unpricedNodes(group), 0);
  return [
    unread.length && count(unread.length, 'unread group'),
    unpriced && count(unpriced, 'unpriced node'),
    totals.unmanagedNodes && `${count(totals.unmanagedNodes, 'node')} of no known group`,
  ].filter(Boolean).join(', ');
}

export function showTrends({ totals, groups }, history, now) {
  latest = { totals: { ...totals, omitted: omitted(totals, groups) }, history, now };
  draw();
}
