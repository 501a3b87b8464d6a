import { showFeeds } from './feeds.js';
import { showFleet } from './fleet.js';
import { fill, keyed } from './patch.js';
import { noteFailure, noteRead, noteSignedOut } from './pulse.js';
import { showSavings } from './savings.js';
import { byId, element, remedy, sentence } from './text.js';
import { showTrends } from './trends.js';
import { showWaiting } from './waiting.js';

const refreshEvery = 1500;
// grace is how much longer than the last one an answer may take before the page stops calling itself live.
const grace = 3000;

let latest;

function notice(warning) {
  return keyed(warning.code, element('div', `notice ${warning.code === 'PROVIDER_DOWN' ? 'bad' : 'warn'}`, element('p', '', sentence(warning)), remedy(warning)));
}

function draw() {
  const { now, reply: { plan, report }, history } = latest;
  const query = byId('search').value.trim().toLowerCase();
  fill(byId('notices'), report.warnings.map(notice));
  // Without a plan, only the provider's groups are known.
  byId('cluster').hidden = !plan && report.groups.length === 0;
  byId('cluster').classList.toggle('unplanned', !plan);
  showFleet(report, query, now);
  if (!plan) return;
  showTrends(report, history, now);
  showWaiting(report, query, now);
  showFeeds(report, query, now);
  showSavings(now);
}

class Refusal extends Error {}

async function readState() {
  // Credentials in the page's own address would make fetch refuse a relative one.
  const response = await fetch(new URL('api/state', location.origin + location.pathname), {
    // This spares the reader a sign-in dialog in front of a page that still shows the cluster.
    headers: { 'X-Requested-With': 'fetch' },
    signal: AbortSignal.timeout(30_000),
  });
  if (response.status === 401 || response.status === 403) throw new Refusal(await response.text());
  if (!response.ok) throw new Error(`HTTP ${response.status}`);
  const state = await response.json();
  if (!state.reply) throw new Error(state.problem);
  return state;
}

function signOut(why) {
  latest = undefined;
  byId('content').remove();
  byId('signed-out').hidden = false;
  fill(byId('refusal'), [sentence({ message: why.trim() })]);
  noteSignedOut();
}

const visible = () => new Promise((resolve) => {
  if (document.hidden) document.addEventListener('visibilitychange', resolve, { once: true });
  else resolve();
});

async function refresh() {
  const started = performance.now();
  const took = () => performance.now() - started;
  // A large cluster is refreshed less often, to spare both the browser and the backend.
  const pause = () => Math.min(Math.max(refreshEvery, 5 * took()), 15_000);
  try {
    latest = await readState();
    draw();
    noteRead(latest.reply, pause() + took() + grace);
  } catch (error) {
    if (error instanceof Refusal) {
      signOut(error.message);
      return;
    }
    noteFailure(error.message);
  }
  setTimeout(() => visible().then(refresh), pause());
}

byId('search').addEventListener('input', draw);
refresh();
