// A pool's image cache, its errors by node, and its circuit breaker.

import { call, may, poolPath } from './api.js';
import { confirm } from './dialogs.js';
import { h } from './dom.js';
import { capital, number, plural } from './format.js';
import { badge, card, empty, facts } from './widgets.js';

export function cacheCard(pool, { daemon }, report) {
  const { known, daemonSet: pods, circuitBreaker: breaker } = pool.status;
  const { images, circuitBreakerEnabled: byHand } = pool.settings;
  if (images.length === 0 && pods.totalPods === 0 && !byHand) {
    return !pool.status.frozen && card('cache', 'Image cache', null, empty('This pool caches no images.'));
  }

  const counts = `${number(pods.readyPods)} marked ready, ${number(pods.pendingPods)} pulling, ${number(pods.degradedPods)} degraded`;
  return card('cache', 'Image cache', known && h('small', plural(pods.totalPods, 'node')),
    facts([
      ['Images', images.map((image) => h('code.block', image))],
      ['Nodes', known ? counts : 'unknown'],
      ['Circuit breaker', h('span.line',
        badge(breakerState(known, breaker)),
        may(daemon.caller, 'admin') && h('button', { id: 'breaker', type: 'button', onclick: () => report(switchBreaker(pool.name, !byHand), ({ settings }) => settings.circuitBreakerEnabled !== byHand) },
          byHand ? 'Close it' : breaker.open ? 'Keep it open' : 'Open it'))],
    ]),
    known && pods.failures.length > 0 && failures(pods.failures));
}

function breakerState(known, { open, automatic }) {
  if (!known) return { tone: 'unknown', label: 'Unknown' };
  if (!open) return { tone: 'good', label: 'Closed' };
  return { tone: 'warn', label: automatic ? 'Opened by itself' : 'Opened by hand' };
}

function failures(all) {
  return h('ul.items.long', { tabindex: 0, 'aria-label': 'Errors by node' }, [...Map.groupBy(all, (failure) => failure.node)].map(([node, own]) =>
    h('li', { key: node }, h('div',
      h('p.line', h('b', node || 'No pod'), badge({ tone: 'bad', label: plural(own.length, 'error') })),
      own.map(({ image, cause }) => [image && h('code.block', image), h('small', capital(cause))])))));
}

function switchBreaker(name, enabled) {
  const verb = enabled ? 'Open' : 'Close';
  const consequence = enabled
    ? 'Every node is marked ready, whatever it has pulled. Pods that wait for the images are scheduled, and may start cold.'
    : 'Only nodes that hold the images stay marked ready. Pods with the hard affinity wait for those.';
  return confirm(`${verb} the breaker of ${name}?`, consequence, verb, () => call('PUT', poolPath(name, 'circuit-breaker'), { enabled }));
}
