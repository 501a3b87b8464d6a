// The lists beside the groups: the history and the scaled workloads.

import { entry, Feed, line } from './list.js';
import { chip, element, enumWords, joined, mentions, number, remedy, sentence, span, wordsOf } from './text.js';

// The backend sends this many outcomes at most.
const recentOutcomes = 100;
const resultTones = { done: 'good', failed: 'bad', vetoed: 'warn' };

const history = new Feed('history');
const workloads = new Feed('workloads');

const resultOf = (outcome) => enumWords(outcome.result, 'OUTCOME_RESULT_');

function titleOf(outcome) {
  const action = enumWords(outcome.action, 'ACTION_');
  return `${action[0].toUpperCase()}${action.slice(1)} ${outcome.nodeName || outcome.instanceId || outcome.groupId}`;
}

function historyEntry(outcome, now) {
  const [title, result, time] = [titleOf(outcome), resultOf(outcome), Date.parse(outcome.time)];
  const when = element('span', 'muted', `${span(now - time)} ago `, chip(resultTones[result] ?? '', result));
  when.title = new Date(time).toLocaleString();
  return entry(
    joined(title, outcome.firstTime ?? outcome.time), title, when,
    line('why', '', sentence(outcome.reason)),
    line('repeats', 'muted', outcome.repeats && `${number(outcome.repeats + 1)} times in ${span(time - Date.parse(outcome.firstTime))}`),
    (result === 'failed' || result === 'vetoed') && remedy(outcome.reason),
  );
}

function workloadEntry({ workload: { key, specifiedReplicas, scaler } }) {
  return entry(
    key, key,
    element('span', 'muted', element('b', '', number(specifiedReplicas)), ` of ${scaler.minReplicas}–${scaler.maxReplicas}`),
    line('why', scaler.obstacle ? 'remedy' : '', scaler.obstacle || scaler.decision?.summary),
  );
}

// unrest ranks workloads that are held up first, then those about to change.
function unrest({ workload: { specifiedReplicas, forecastReplicas, scaler } }) {
  return scaler.obstacle ? Number.MAX_SAFE_INTEGER : Math.abs((forecastReplicas ?? specifiedReplicas) - specifiedReplicas);
}

export function showFeeds(report, query, now) {
  history.show(
    report.outcomes.filter((outcome) => mentions(query, titleOf(outcome), resultOf(outcome), wordsOf(outcome.reason))),
    (outcome) => historyEntry(outcome, now),
    query ? 'No recent action matches.' : 'No action is on record.',
    report.outcomes.length >= recentOutcomes && 'plimsoll history goes further back.',
  );
  const scaled = report.workloads.filter(({ workload }) => workload?.scaler && mentions(query, workload.key, workload.scaler.obstacle));
  workloads.show(scaled.sort((a, b) => unrest(b) - unrest(a)), workloadEntry, query ? 'No scaled workload matches.' : 'No workload has a WorkloadScaler or an HPA.');
}
