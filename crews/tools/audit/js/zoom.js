// What is lost when a reader enlarges text, spaces it out or zooms in.
kit => {
  const { report, style, box, ancestors } = kit;
  const nodes = kit.textNodes().filter(node => kit.hasWords(node.data) && kit.visible(node.parentElement));
  const holders = [...new Set(nodes.map(node => node.parentElement))];
  const sizeOf = element => parseFloat(style(element).fontSize);
  const sizes = new Map(holders.map(holder => [holder, sizeOf(holder)]));
  const range = document.createRange();

  // The box that cuts off a piece of text. An ellipsis is a cut that the author meant.
  function cutter(node) {
    range.selectNodeContents(node);
    const text = range.getBoundingClientRect();
    const slack = sizeOf(node.parentElement) / 2;
    for (const at of ancestors(node.parentElement).slice(0, -1)) {
      const look = style(at);
      if (/auto|scroll/.test(look.overflow) || look.textOverflow === "ellipsis" || look.webkitLineClamp !== "none") break;
      const hides = overflow => look.display !== "inline" && /hidden|clip/.test(overflow);
      if (hides(look.overflowY) && text.bottom > box(at).bottom + slack) return at;
      if (hides(look.overflowX) && text.right > box(at).right + slack) return at;
      if (/absolute|fixed/.test(look.position)) break;
    }
    return null;
  }

  const whole = nodes.filter(node => !cutter(node));

  function reportCuts(rule) {
    kit.finishAnimations();
    for (const element of new Set(whole.map(cutter))) if (element) report(rule, element);
  }

  return {
    // The values are those of WCAG 1.4.12.
    spaceOut() {
      const sheet = kit.addStyle(`* { line-height: 1.5 !important; letter-spacing: .12em !important;
        word-spacing: .16em !important } p { margin-bottom: 2em !important }`);
      reportCuts("cut-off-when-spaced");
      sheet.disabled = true;
    },

    enlarge() {
      const elements = [kit.root, ...new Set(holders.flatMap(ancestors))];
      const before = elements.map(at => [at, at.getAttribute("style"), at.style.cssText, sizeOf(at), parseFloat(style(at).lineHeight)]);
      for (const [at, , , size, line] of before) {
        at.style.setProperty("font-size", `${2 * size}px`, "important");
        if (line) at.style.setProperty("line-height", `${2 * line}px`, "important");
      }
      kit.finishAnimations();
      const cut = new Set(whole.map(cutter));
      for (const [at, attribute, rules] of before) {
        at.style.cssText = rules;
        if (attribute === null && at.hasAttribute("style")) at.removeAttribute("style");
      }
      for (const element of cut) if (element) report("cut-off-when-enlarged", element);
    },

    // The window is a quarter as wide by now, as at a zoom of 400%.
    narrow() {
      kit.finishAnimations();
      const shrunk = holders.filter(holder => kit.shown(holder) && 4 * sizeOf(holder) < 1.2 * sizes.get(holder));
      for (const holder of shrunk) report("text-ignores-zoom", holder);
      const scroll = kit.sidewaysScroll();
      const needsWidth = "table, pre, img, svg, canvas, video, iframe, math, [role=grid], [role=toolbar]";
      if (scroll && !scroll.culprit.closest(needsWidth) && !scroll.culprit.querySelector(needsWidth)) {
        report("no-reflow", scroll.culprit, scroll.evidence);
      }
    },
  };
}
