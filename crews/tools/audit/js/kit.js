// What the other scripts share. Each of them is a function that is given this object.
words => {
  const MAX_ELEMENTS = 10000;
  const MAX_PER_RULE = 50;
  const FOCUSABLE =
    "a[href], area[href], button, input:not([type=hidden]), select, textarea, summary, iframe, " +
    "[tabindex], [contenteditable], audio[controls], video[controls]";
  const root = document.documentElement;
  const counts = new Map();
  const faults = [];
  const limits = new Set();

  function first(most, items, what) {
    if (items.length > most) limits.add(`the first ${most} ${what}`);
    return items.slice(0, most);
  }

  const all = (selector, within = document) =>
    first(MAX_ELEMENTS, [...within.querySelectorAll(selector)], "elements of a kind");
  const short = (text, most = 200) =>
    text.slice(0, 20000).replace(/\s+/g, " ").trim().slice(0, most).toWellFormed();
  const markup = element => short(element.outerHTML);
  const style = (element, pseudo) => getComputedStyle(element, pseudo);
  const box = element => element.getBoundingClientRect();
  const shown = element => element.checkVisibility({ visibilityProperty: true });
  const exposed = element => shown(element) && !element.closest("[aria-hidden=true], [inert]");
  const textOf = (element, most = 2000) => short(element.textContent, most);
  const hasWords = text => /\p{L}{2}/u.test(text);

  // Unlike `shown`, false for what is transparent, off the page or kept for screen readers.
  function visible(element) {
    if (!element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return false;
    const { width, height, right, bottom } = box(element);
    return width > 2 && height > 2 && right + scrollX > 0 && bottom + scrollY > 0;
  }

  function ancestors(element) {
    const line = [];
    for (let at = element; at && at !== root; at = at.parentElement) line.push(at);
    return line;
  }

  function selectorOf(element) {
    const id = element.getAttribute("id");
    if (id && document.querySelectorAll(`#${CSS.escape(id)}`).length === 1) return `#${CSS.escape(id)}`;
    const parent = element.parentElement;
    if (!parent || element === document.body) return element.localName;
    const alike = [...parent.children].filter(child => child.localName === element.localName);
    const place = alike.length > 1 ? `:nth-of-type(${alike.indexOf(element) + 1})` : "";
    return `${selectorOf(parent)} > ${element.localName}${place}`;
  }

  function report(rule, element, evidence, more = {}) {
    counts.set(rule, (counts.get(rule) ?? 0) + 1);
    if (counts.get(rule) > MAX_PER_RULE) return;
    faults.push({ rule, selector: selectorOf(element), evidence: evidence ?? markup(element), ...more });
  }

  const referenced = (element, attribute) =>
    (element.getAttribute(attribute) ?? "").split(/\s+/).flatMap(id => document.getElementById(id) ?? []);
  const hasAriaName = element =>
    ["aria-label", "aria-labelledby", "title"].some(name => element.getAttribute(name)?.trim());

  // What a screen reader reads inside an element.
  function contentOf(element) {
    const isHidden = part => style(part).display === "none" || style(part).visibility === "hidden";
    const read = node => {
      if (node.nodeType === Node.TEXT_NODE) return node.data;
      if (!(node instanceof Element) || node.ariaHidden === "true") return "";
      if (node.localName !== "title" && isHidden(node) && shown(element)) return "";
      const label = node.getAttribute("aria-label") ?? node.getAttribute("alt");
      return label === null ? [...node.childNodes].map(read).join("") : ` ${label} `;
    };
    return short([...element.childNodes].map(read).join(""));
  }

  function nameOf(element) {
    const names = [
      referenced(element, "aria-labelledby").map(contentOf).join(" "),
      element.getAttribute("aria-label"),
      [...(element.labels ?? [])].map(contentOf).join(" "),
      element.matches("input[type=button], input[type=submit]") ? element.value : "",
      element.matches("select, textarea") ? "" : contentOf(element),
      element.getAttribute("title"),
    ];
    return short(names.find(name => name?.trim()) ?? "");
  }

  function textNodes() {
    const walker = document.createTreeWalker(document.body ?? root, NodeFilter.SHOW_TEXT);
    const nodes = [];
    while (nodes.length <= MAX_ELEMENTS && walker.nextNode()) {
      const node = walker.currentNode;
      if (node.data.trim() && shown(node.parentElement)) nodes.push(node);
    }
    return first(MAX_ELEMENTS, nodes, "pieces of text");
  }

  const isCode = element => element.closest("code, pre, kbd, samp, tt, var, textarea, math");
  const blockOf = element =>
    ancestors(element).find(at => !/^(inline|contents)$/.test(style(at).display)) ?? root;

  // The running text of each block, without its code.
  function passages() {
    const prose = textNodes().filter(node => !isCode(node.parentElement));
    return [...Map.groupBy(prose, node => blockOf(node.parentElement))].map(([block, nodes]) => ({
      block,
      nodes,
      text: short(nodes.map(node => node.data).join(" "), 2000),
    }));
  }

  const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });

  // A colour as it is seen on an element's background. Null if a picture lies behind it.
  function painted(element, colour = "transparent") {
    const layers = [root, ...ancestors(element).reverse()].map(at => style(at));
    if (layers.some(layer => layer.backgroundImage !== "none")) return null;
    const dark = style(root).colorScheme === "dark";
    for (const fill of [dark ? "#121212" : "#fff", ...layers.map(at => at.backgroundColor), colour]) {
      pen.fillStyle = fill;
      pen.fillRect(0, 0, 1, 1);
    }
    return [...pen.getImageData(0, 0, 1, 1).data].slice(0, 3);
  }

  function contrast(...colours) {
    const linear = value => (value <= 10 ? value / 3294.6 : ((value / 255 + 0.055) / 1.055) ** 2.4);
    const lights = colours.map(
      ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05,
    );
    return Math.max(...lights) / Math.min(...lights);
  }

  // Something that is still fading in would be measured as faint or absent.
  function finishAnimations() {
    for (const animation of document.getAnimations()) {
      if (animation.playbackRate && Number.isFinite(animation.effect?.getComputedTiming().endTime)) {
        animation.finish();
      }
    }
  }

  // Unlike a style element, this is not subject to the page's security policy.
  function addStyle(rules) {
    const sheet = new CSSStyleSheet();
    sheet.replaceSync(rules);
    document.adoptedStyleSheets.push(sheet);
    return sheet;
  }

  function sidewaysScroll() {
    const clips = element => style(element).overflowX !== "visible";
    const scroller = clips(root) || !document.body ? root : document.body;
    if (["hidden", "clip"].includes(style(scroller).overflowX)) return null;
    const width = root.clientWidth;
    const pageWidth = (document.scrollingElement ?? root).scrollWidth;
    if (pageWidth <= width + 1) return null;
    const leftwards = style(document.body ?? root).direction === "rtl";
    const sticksOut = element => {
      const edges = box(element);
      const reach = clips(element) ? edges.width : Math.max(edges.width, element.scrollWidth);
      return leftwards ? edges.right - reach < -1 : edges.left + scrollX + reach > width + 1;
    };
    let culprit = document.body ?? root;
    while (culprit === document.body || box(culprit).width <= width) {
      const child = [...culprit.children].find(sticksOut);
      if (!child) break;
      culprit = child;
    }
    return { culprit, evidence: `The page is ${pageWidth} px wide in a ${width} px window: ${markup(culprit)}` };
  }

  // One of each look: a list of a hundred like buttons would use up a limit.
  const kindOf = element =>
    [element, element.parentElement ?? root]
      .flatMap(at => [at.localName, ...["class", "role", "type", "style"].map(name => at.getAttribute(name))])
      .join("|");

  return {
    FOCUSABLE, words, root, first, all, short, markup, style, box, shown, exposed, visible, textOf,
    hasWords, ancestors, selectorOf, report, referenced, hasAriaName, contentOf, nameOf, textNodes,
    isCode, blockOf, passages, painted, contrast, finishAnimations, addStyle, sidewaysScroll, kindOf,
    bare: text => text.replace(/^[^\p{L}\d]+|[^\p{L}\d]+$/gu, ""),
    take: () => ({ faults: faults.splice(0), limits: [...limits] }),
  };
}
