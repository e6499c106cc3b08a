// What came of the reader's last change to a pool. It goes once a later change, by anyone, has undone it.

import { h } from './dom.js';
import { capital } from './format.js';
import { notice } from './widgets.js';

export function outcomeNotice() {
  let said;
  return {
    // isTrue tells whether a pool still bears the message out.
    say(tone, title, lines, isTrue = () => true) {
      said = { tone, title, text: lines.map(capital).join('\n'), isTrue, wasTrue: false };
    },
    clear() { said = null; },
    view(pool, { draw }) {
      // The replica that answers may not have seen the change yet.
      if (said?.isTrue(pool)) said.wasTrue = true;
      else if (said?.wasTrue) said = null;
      const dismiss = () => {
        said = null;
        draw();
      };
      return h('div.answer', { role: 'status' },
        said && notice(said.tone, said.title, said.text, h('button.plain', { type: 'button', onclick: dismiss }, 'Dismiss')));
    },
  };
}
