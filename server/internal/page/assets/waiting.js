// The pods that wait, and the replicas to come.

import { entry, Feed, line } from './list.js';
import { keyed } from './patch.js';
import { chip, count, element, joined, mentions, number, remedy, sentence, span, wordsOf } from './text.js';

const mostNamed = 100;
const namedOpenly = 3;
const nearestGroups = 3;

const nouns = {
  DEMAND_KIND_SPECIFIED: 'new replica',
  DEMAND_KIND_FORECAST: 'forecast replica',
  DEMAND_KIND_SCHEDULED: 'scheduled replica',
  DEMAND_KIND_PREDICTED: 'predicted replica',
  DEMAND_KIND_HEADROOM: 'spare place',
  DEMAND_KIND_DISPLACED: 'displaced pod',
  DEMAND_KIND_REQUESTED: 'requested pod',
  DEMAND_KIND_BOOKED: 'booked pod',
};
const prospects = {
  PROSPECT_FITS: ['good', 'has room'],
  PROSPECT_NODE_COMING: ['info', 'node coming'],
  PROSPECT_BLOCKED: ['bad', 'blocked'],
};

const feed = new Feed('waiting');
const isBlocked = (waiting) => waiting.prospect === 'PROSPECT_BLOCKED';
const prospectOf = (waiting) => prospects[waiting.prospect] ?? ['', 'waiting'];

function matches(waiting, query) {
  return mentions(query, waiting.workload, prospectOf(waiting)[1], wordsOf(waiting.reason))
    || waiting.pods.some((pod) => mentions(query, pod))
    || waiting.groups.some(({ reason }) => mentions(query, wordsOf(reason)));
}

// podNames lists the pods that the search names, or else all, folded away unless they are few.
function podNames({ pods, workload }, query) {
  if (pods.length === 0 || (pods.length === 1 && !workload)) return undefined;
  const found = query ? pods.filter((pod) => mentions(query, pod)) : [];
  const shown = found.length ? found : pods;
  const names = element('div', 'names',
    ...shown.slice(0, mostNamed).map((pod) => keyed(pod, element('p', '', pod))),
    shown.length > mostNamed && element('p', '', `and ${number(shown.length - mostNamed)} more: search to find them`));
  return keyed('pods', found.length || pods.length <= namedOpenly ? names : element('details', '', element('summary', '', 'Their names'), names));
}

// refusals keeps the backend's order, in which the groups that come nearest to helping are first.
function refusals(groups, query) {
  const named = ({ reason }) => Boolean(query) && mentions(query, wordsOf(reason));
  const shown = groups.toSorted((a, b) => named(b) - named(a)).slice(0, nearestGroups);
  const others = groups.reduce((sum, { unlistedGroups }) => sum + 1 + (unlistedGroups ?? 0), 0) - shown.length;
  return [
    shown.length > 0 && element('dl', '', ...shown.flatMap(({ groupId, unlistedOfferings, reason }) => [
      keyed(groupId, element('dt', '', groupId)),
      keyed(groupId, element('dd', '', reason?.message, unlistedOfferings > 0 && ` (and ${count(unlistedOfferings, 'more offering')} likewise)`)),
    ])),
    line('groups', 'muted', others > 0 && `plimsoll explain pod shows ${count(others, groups.some(({ offeringId }) => offeringId) ? 'more refusal' : 'more group')}.`),
  ];
}

function waitingEntry(waiting, query, now) {
  const { kind, workload, pods, prospect } = waiting;
  const title = workload || (waiting.count > 1 && pods.length ? `${pods[0]} and others` : pods[0]) || 'Headroom';
  return entry(
    joined(kind, prospect, workload || pods[0]), title, chip(...prospectOf(waiting)),
    line('count', 'muted', joined(count(waiting.count, nouns[kind] ?? 'pod'), waiting.sinceTime && `for ${span(now - Date.parse(waiting.sinceTime))}`)),
    podNames(waiting, query),
    line('why', '', sentence(waiting.reason)),
    ...refusals(waiting.groups, query),
    isBlocked(waiting) && remedy(waiting.reason),
  );
}

export function showWaiting(report, query, now) {
  const found = report.waiting.filter((waiting) => matches(waiting, query)).sort((a, b) => isBlocked(b) - isBlocked(a) || b.count - a.count);
  feed.show(found, (waiting) => waitingEntry(waiting, query, now), query ? 'No waiting pod matches.' : 'No pod is waiting.');
}
