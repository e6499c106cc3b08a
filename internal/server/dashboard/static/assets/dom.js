// Views describe elements with h, and render changes the page only where it differs. That is what lets a live
// update keep the focus, the selection and a half-filled form. A string is always a text node.

const SVG = 'http://www.w3.org/2000/svg';
const described = new WeakMap();

// h('a.name', {href}, ...children). A child of null, undefined or false is left out, and `key` tracks one in a list.
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split('.');
  const props = rest[0]?.constructor === Object ? rest.shift() : {};
  const className = [...classes, props.class].filter(Boolean).join(' ');
  return new View(tag, { ...props, class: className || null }, rest);
}

class View {
  constructor(tag, { key, ...props }, children) {
    Object.assign(this, { tag, key, props, children });
  }
}

export function render(parent, children) {
  const spare = new Map([...parent.childNodes].map((node) => [described.get(node)?.id ?? node, node]));
  const nodes = identify(children).map(([id, view]) => {
    const node = spare.get(id) ?? create(view, parent);
    spare.delete(id);
    update(node, id, view);
    return node;
  });
  spare.forEach((node) => node.remove());
  arrange(parent, nodes);
}

// A child without a key is known by its place among the arguments, which a sibling that comes and goes does not move.
function identify(children, path = '') {
  return children.flatMap((child, index) => {
    if (Array.isArray(child)) return identify(child, `${path}${index}.`);
    if (child == null || child === false) return [];
    return [[`${path}${child.key ?? index}/${child.tag ?? ''}`, child]];
  });
}

function create(view, parent) {
  if (!(view instanceof View)) return document.createTextNode('');
  const drawn = view.tag === 'svg' || parent.namespaceURI === SVG;
  return drawn ? document.createElementNS(SVG, view.tag) : document.createElement(view.tag);
}

function update(node, id, view) {
  const before = described.get(node)?.props ?? {};
  described.set(node, { id, props: view.props });
  if (!(view instanceof View)) {
    if (node.textContent !== String(view)) node.textContent = view;
    return;
  }
  for (const name of Object.keys({ ...before, ...view.props })) {
    const value = view.props[name];
    if (value === before[name]) continue;
    if (name.startsWith('on')) node[name] = value;
    else if (value == null || value === false) node.removeAttribute(name);
    else node.setAttribute(name, value === true ? '' : value);
  }
  render(node, view.children);
}

// Moving an element blurs it, so the others move around the one that has the focus.
function arrange(parent, nodes) {
  let place = parent.firstChild;
  for (const node of nodes) {
    if (node === place || node.contains(document.activeElement)) place = node.nextSibling;
    else parent.insertBefore(node, place);
  }
}
