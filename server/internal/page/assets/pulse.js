// How far the page can be trusted, and how old its data is. It keeps counting while nothing arrives.

import { fill } from './patch.js';
import { byId, span } from './text.js';

// A controller speaks at least every 10 seconds.
const controllerLateAfter = 15_000;

// latest is the last state read, with when it came and when the next is overdue, by the viewer's clock.
let latest;
let failure;

const warning = (reply, code) => reply.report.warnings.find((w) => w.code === code);

function judge(now) {
  if (failure) return ['bad', `Cannot read from the backend: ${failure}`];
  if (!latest) return ['', 'Loading'];
  if (now > latest.overdueAt) return ['bad', 'No answer from the backend'];
  const { reply } = latest;
  if (warning(reply, 'CONTROLLER_AWAY') || latest.age > controllerLateAfter) return ['bad', 'No word from the controller'];
  const outage = warning(reply, 'PROVIDER_DOWN');
  if (outage) return ['warn', `Provider ${outage.facts.provider} is down`];
  if (!reply.plan) return ['warn', 'Waiting for a controller'];
  return warning(reply, 'CONTROLLER_IN_DRY_RUN') ? ['info', 'Dry run'] : ['good', 'Live'];
}

function show(tone, words, age) {
  byId('pulse').className = `pulse ${tone}`;
  fill(byId('health'), [words]);
  fill(byId('age'), [age !== undefined && `data ${span(age)} old`]);
  document.body.classList.toggle('outdated', tone === 'bad');
}

function draw() {
  const now = Date.now();
  show(...judge(now), latest && latest.age + now - latest.readAt);
}

const ticking = setInterval(draw, 500);
document.addEventListener('visibilitychange', draw);

export function noteRead(reply, overdueAfter) {
  const readAt = Date.now();
  latest = { reply, readAt, overdueAt: readAt + overdueAfter, age: parseFloat(reply.age ?? '0') * 1000 };
  failure = undefined;
  draw();
}

export function noteFailure(words) {
  failure = words;
  draw();
}

export function noteSignedOut() {
  clearInterval(ticking);
  document.removeEventListener('visibilitychange', draw);
  show('bad', 'Signed out');
}
