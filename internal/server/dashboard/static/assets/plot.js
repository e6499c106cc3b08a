// Scales and paths for charts. A series is [{at, value}] in time order, and a value of null leaves a gap.
// Coordinates are percentages, so a chart fits any width without being measured.

import { HOUR, MINUTE, wall } from './time.js';

// timeScale gives the past the left half and the future the right, whatever their lengths.
export function timeScale(now, past, ahead) {
  return {
    now,
    from: now - past,
    until: now + ahead,
    x: (at) => 50 + (50 * (at - now)) / (at < now ? past : ahead),
    at: (x) => now + ((x - 50) / 50) * (x < 50 ? past : ahead),
  };
}

// valueScale starts at zero and ends on a round figure above the highest point.
export function valueScale(series, leastStep) {
  const most = series.flat().reduce((high, point) => Math.max(high, point.value ?? 0), 0) || 1;
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = Math.max(leastStep, [1, 2, 5, 10].map((factor) => factor * power).find((size) => size * 4 >= most));
  const count = Math.floor(most / step) + 1;
  return { y: (value) => 100 - (100 * value) / (count * step), ticks: Array.from({ length: count + 1 }, (_, i) => i * step) };
}

// timeTicks returns at most four instants that are round on the zone's clock.
export function timeTicks(from, until, zone) {
  const step = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360].find((minutes) => minutes * MINUTE * 4 >= until - from) ?? 360;
  // Every zone's offset is a whole number of quarter hours.
  const stride = Math.min(step * MINUTE, HOUR / 4);
  const ticks = [];
  for (let at = Math.ceil(from / stride) * stride; at < until; at += stride) {
    if (step < 15 || wall(at, zone).minutes % step === 0) ticks.push(at);
  }
  return ticks;
}

export const valueAt = (series, at) => series.findLast((point) => point.at <= at)?.value ?? null;

// clip keeps what lies between two instants, with a point at each.
export const clip = (series, from, until) => [
  { at: from, value: valueAt(series, from) },
  ...series.filter((point) => point.at > from && point.at < until),
  { at: until, value: valueAt(series, until) },
];

// trace returns the line through a series, and the area under it. A value holds until the next point.
export function trace(series, x, y) {
  let [line, area, run] = ['', '', []];
  function endRun() {
    if (run.length > 0) {
      line += `M${run.join('L')}`;
      area += `M${run[0][0]},100L${run.join('L')}V100Z`;
    }
    run = [];
  }
  for (const { at, value } of series) {
    const left = x(at).toFixed(2);
    if (run.length > 0) run.push([left, run.at(-1)[1]]);
    if (value == null) endRun();
    else run.push([left, y(value).toFixed(2)]);
  }
  endRun();
  return { line, area };
}
