// The schedule of today and the next six days, on the pool's own clock.

import { h } from './dom.js';
import { number } from './format.js';
import { DAY, duration, nextMidnight, wall } from './time.js';
import { card, empty, notice } from './widgets.js';

const DAYS = 7;
const place = (at, zone) => (100 * wall(at, zone).minutes) / (24 * 60);

export function weekQuery(now, zone) {
  let midnight = nextMidnight(now - 2 * DAY, zone);
  for (let next; (next = nextMidnight(midnight, zone)) <= now;) midnight = next;
  // The spare hours cover a change of the clocks.
  return new URLSearchParams({ from: new Date(midnight).toISOString(), for: `${DAYS * 24 + 2}h` });
}

// layOutWeek cuts a plan's steps at each midnight. What lies beyond a plan that was cut short has a count of null.
export function layOutWeek(plan, zone) {
  const steps = [...plan.steps, { at: plan.until, count: null, reason: 'Too many changes to show.' }]
    .map((step, i, all) => ({ ...step, from: Date.parse(step.at), until: all[i + 1] ? Date.parse(all[i + 1].at) : Infinity }));
  const days = [];
  for (let start = Date.parse(plan.from); days.length < DAYS;) {
    const end = nextMidnight(start, zone);
    const blocks = steps.filter((step) => step.count !== 0 && step.from < end && step.until > start).map((step) => {
      const from = Math.max(step.from, start);
      const left = place(from, zone);
      const [right, untilText] = step.until < end ? [place(step.until, zone), wall(step.until, zone).time] : [100, '24:00'];
      const text = `${wall(from, zone).time}–${untilText}: ${number(step.count)}. ${step.reason}`;
      return { left, width: Math.max(0.2, right - left), count: step.count, floor: step.floor > step.nodeCount, text };
    });
    days.push({ ...wall(start, zone), blocks });
    start = end;
  }
  return { days, most: Math.max(1, ...plan.steps.map((step) => step.count)), missingCalendars: plan.missingCalendars };
}

export function weekCard(week, { zone, settings }, { now }) {
  if (!week) return card('week', 'Schedule', null, empty('Unknown while the pool is frozen.'));
  if (settings.windows.length === 0) return card('week', 'Schedule', null, empty('This pool has no windows.'));
  const floors = week.days.some((day) => day.blocks.some((block) => block.floor));

  return card('week', 'Schedule', h('small', `${zone}, with ${duration(settings.leadTimeSeconds * 1000)} of lead time`),
    week.missingCalendars && notice('warn', null, `Drawn without the events of calendar ${week.missingCalendars.join(', ')}, which has not loaded.`),
    h('div.week',
      week.days.map((day, i) => [
        h('span.day', { class: i === 0 && 'today' }, h('b', day.weekday), ` ${day.date}`),
        strip(day, week.most, i === 0 && place(now, zone)),
      ]),
      h('span'),
      h('svg.axis', { 'aria-hidden': 'true' }, [0, 6, 12, 18, 24].map((hour) =>
        h('text', { x: `${hour / 0.24}%`, y: 14 }, String(hour).padStart(2, '0'))))),
    floors && h('small', '≥ is a floor: real pods count toward it.'));
}

function strip(day, most, nowAt) {
  const upright = (kind, x) => h('line', { class: kind, x1: `${x}%`, x2: `${x}%`, y2: '100%' });
  const spoken = day.blocks.slice(0, 12).map((block) => block.text).join(' ') || 'Nothing scheduled';
  return h('svg.strip', { role: 'img', 'aria-label': spoken },
    h('rect.track', { width: '100%', height: '100%', rx: 4 }),
    [25, 50, 75].map((x) => upright('grid', x)),
    day.blocks.map(({ left, width, count, floor, text }) => {
      const label = count == null ? '?' : `${floor ? '≥' : ''}${count}`;
      return h('svg', { x: `${left}%`, width: `${width}%` },
        h('title', text),
        h('rect.block', { class: width > 2 && 'wide', width: '100%', height: '100%', 'fill-opacity': count == null ? 0 : 0.14 + (0.56 * count) / most }),
        width > 2.2 * label.length && h('text', { x: '50%', y: '50%', dy: '.35em' }, label));
    }),
    nowAt !== false && upright('now', nowAt));
}
