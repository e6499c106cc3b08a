// Sums a pool up in a word and a tone. Each tone has its own shape as well as its colour.

import { words } from './format.js';

const TONES = ['bad', 'unknown', 'warn', 'busy', 'paused', 'good', 'idle', 'note'];

// Any other condition is bad, including one that is newer than this page.
const CONDITION_TONES = {
  CircuitBreakerOpen: 'warn',
  LeadTimeTooShort: 'warn',
  OverrideIgnored: 'warn',
  Removed: 'warn',
  SourceFailing: 'warn',
  Overridden: 'note',
};

const LABELS = { ImageCacheDegraded: 'Cache degraded', CircuitBreakerOpen: 'Breaker open', LeadTimeTooShort: 'Lead too short' };

export const rank = (state) => TONES.indexOf(state.tone);

export const needsAttention = (state) => rank(state) <= TONES.indexOf('warn');

// findings lists a pool's conditions, worst first.
export function findings({ conditions, leadTimeSeconds }, now) {
  return conditions.map(({ type, reason, message, lastTransitionTime }) => {
    // Every scale-up begins with placeholders that have no node. It is a problem once the lead time is used up.
    const waiting = type === 'Short' && reason === 'Unschedulable' && now - Date.parse(lastTransitionTime) < leadTimeSeconds * 1000;
    if (waiting) return { tone: 'busy', label: 'Waiting for nodes', message };
    return { tone: CONDITION_TONES[type] ?? 'bad', label: LABELS[type] ?? words(type), message };
  }).sort((a, b) => rank(a) - rank(b));
}

export function stateOf({ wanted, warm, suspended }, [worst]) {
  if (worst?.tone === 'bad') return worst;
  if (warm == null) return { tone: 'unknown', label: 'Unknown' };
  if (worst?.tone === 'warn') return worst;
  if (suspended) return { tone: 'paused', label: 'Suspended' };
  if (warm < wanted) return { tone: 'busy', label: 'Warming' };
  return wanted > 0 ? { tone: 'good', label: 'Ready' } : { tone: 'idle', label: 'Idle' };
}
