// Follows the focus while the Tab key is pressed.
kit => {
  const { report, style, box, ancestors } = kit;
  const record = window[Symbol.for("audit record")];
  // These keep the focus for several presses, on parts that a script cannot see.
  const HAS_PARTS = "iframe, object, embed, audio, video, input:is([type^=date], [type=time], [type=month], [type=week])";
  const HAS_CARET = "textarea, [contenteditable], input:read-write";
  const stops = [];
  const places = new Map();
  const kinds = new Set();
  let loop = [];
  let departures = 0;

  const marker = tabIndex => Object.assign(document.createElement("span"), { tabIndex });
  const [start, end] = [marker(1), marker(0)];

  function active() {
    let element = document.activeElement;
    while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
    return element;
  }

  function isCovered(element) {
    const { left, top, width, height } = box(element);
    const points = [[0.5, 0.5], [0.05, 0.05], [0.95, 0.05], [0.05, 0.95], [0.95, 0.95]];
    return points.every(([x, y]) => {
      const above = ancestors(document.elementFromPoint(left + x * width, top + y * height));
      const strangers = above.filter(at => !at.contains(element));
      if (above.includes(element) || !strangers.some(at => /fixed|sticky/.test(style(at).position))) return false;
      return strangers.some(at => style(at).backgroundColor.startsWith("rgb("));
    });
  }

  function hasOutline(element) {
    const { outlineStyle, outlineWidth, outlineColor } = style(element);
    if (!kit.visible(element) || outlineStyle === "none" || !parseFloat(outlineWidth)) return false;
    const parent = element.parentElement ?? element;
    const colours = [kit.painted(parent), kit.painted(parent, outlineColor)];
    return outlineStyle === "auto" || colours.includes(null) || kit.contrast(...colours) > 1.1;
  }

  // Three stops in a row that run against the direction of reading, on one line or in one column.
  function checkOrder() {
    const backwards = (from, to) => {
      const [one, other] = [places.get(from), places.get(to)];
      if (!one || !other || !ancestors(from).slice(1, 3).some(at => at.contains(to))) return false;
      if (Math.abs(one.top - other.top) > 4) return Math.abs(one.left - other.left) < 4 && other.bottom <= one.top;
      return style(from).direction === "ltr" ? other.right <= one.left + 1 : other.left >= one.right - 1;
    };
    // Measured at one moment, since a list scrolls as the focus moves through it.
    for (const stop of stops) if (kit.visible(stop)) places.set(stop, box(stop));
    let run = 0;
    for (const [place, stop] of stops.entries()) {
      run = place && backwards(stops[place - 1], stop) ? run + 1 : 0;
      const three = stops.slice(place - 2, place + 1);
      if (run === 2 && three.every(one => one.tabIndex === 0)) report("focus-order", three[0]);
      // Or the focus skips a stop on its line, and comes back for it.
      const isBetween = place > 1 && run === 1 && backwards(stop, three[0]) && backwards(three[1], three[0]);
      const tops = three.map(one => places.get(one)?.top);
      const isLevel = Math.max(...tops) - Math.min(...tops) <= 4;
      if (isBetween && isLevel && three.every(one => one.tabIndex === 0)) report("focus-order", three[0]);
    }
  }

  return {
    begin() {
      kit.addStyle("* { scroll-behavior: auto !important }");
      document.body.prepend(start);
      document.body.append(end);
      start.focus();
      record.focused = null;
      departures = record.departures;
    },

    // After each press: "end", "loop", "unsure" if only a picture can tell, or "on".
    look() {
      kit.finishAnimations();
      const [element, received] = [active(), record.focused];
      record.focused = null;
      if (record.departures > departures && received instanceof Element) report("focus-changes-context", received);
      departures = record.departures;
      if (element === document.body && received instanceof Element && received.isConnected && kit.shown(received)) {
        if (stops.includes(received)) return "end";
        stops.push(received);
        report("focus-removed", received);
        return "on";
      }
      if (!element || [start, end, document.body].includes(element)) return "end";
      if (element.matches(HAS_PARTS) || (element.localName.includes("-") && element === stops.at(-1))) return "on";
      if (stops.includes(element)) {
        loop = stops.slice(stops.indexOf(element));
        return "loop";
      }
      stops.push(element);
      if (kit.visible(element) && isCovered(element)) {
        report("focus-covered", element);
        return "on";
      }
      if (element.matches(HAS_CARET) || hasOutline(element) || kinds.has(kit.kindOf(element))) return "on";
      kinds.add(kit.kindOf(element));
      return "unsure";
    },

    blur() {
      stops.at(-1).blur();
    },

    refocus(isUnseen) {
      if (isUnseen) report("focus-invisible", stops.at(-1));
      stops.at(-1).focus({ preventScroll: true });
      record.focused = null;
      departures = record.departures;
    },

    loopLength: () => loop.length,
    hasLeftLoop: () => !loop.includes(active()) && !active().matches(HAS_PARTS),

    reportTrap() {
      const around = ancestors(loop[0]).find(at => loop.every(stop => at.contains(stop))) ?? loop[0];
      // A dialog holds the focus on purpose, until one of its buttons is pressed.
      const isDialog = ancestors(around).some(
        at => at.matches("dialog, [role$=dialog], [aria-modal=true]") || style(at).position === "fixed",
      );
      const hasButton = loop.some(stop => stop.matches("button, a[href], [role=button], [type=submit], [type=button]"));
      const help = [around.parentElement ?? around, ...kit.referenced(loop[0], "aria-describedby")];
      const isExplained = help.some(at => kit.words.exitKey.test(kit.textOf(at))) || kit.words.exitKey.test(kit.nameOf(loop[0]));
      if (!(isDialog && hasButton) && !isExplained) report("keyboard-trap", loop[0]);
    },

    finish() {
      start.remove();
      end.remove();
      checkOrder();
    },
  };
}
