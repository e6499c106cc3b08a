// Back and Forward return to where the reader was. The browser cannot do that itself, since a page is empty until it has loaded.

history.scrollRestoration = 'manual';

const positions = new Map();
let entry;

// leavePage notes the position in the page being left. It returns what puts the reader in place once the next has loaded.
export function leavePage() {
  positions.set(entry, scrollY);
  if (!history.state) history.replaceState(Math.random(), '');
  entry = history.state;
  const top = positions.get(entry) ?? 0;
  return () => scrollTo(0, top);
}
