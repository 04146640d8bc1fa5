// Runs in the page. Returns its links, and the faults that axe-core does not look for.
async () => {
  const root = document.documentElement;
  const all = selector => [...document.querySelectorAll(selector)];
  const short = (text, most = 200) => text.replace(/\s+/g, " ").trim().slice(0, most).toWellFormed();
  const shown = element => element.checkVisibility({ visibilityProperty: true });
  const markup = element => short(element.outerHTML);
  const faults = [];

  function selectorOf(element) {
    const id = element.getAttribute("id");
    if (id && all(`#${CSS.escape(id)}`).length === 1) return `#${CSS.escape(id)}`;
    const parent = element.parentElement;
    if (!parent || element === document.body) return element.localName;
    const alike = [...parent.children].filter(child => child.localName === element.localName);
    const place = alike.length > 1 ? `:nth-of-type(${alike.indexOf(element) + 1})` : "";
    return `${selectorOf(parent)} > ${element.localName}${place}`;
  }

  function report(rule, element, evidence = markup(element), more = {}) {
    if (faults.length < 500) faults.push({ rule, selector: selectorOf(element), evidence, ...more });
  }

  const hasAriaName = element =>
    ["aria-label", "aria-labelledby", "title"].some(name => element.getAttribute(name)?.trim());
  const nameOf = link =>
    short(link.textContent + " " + [...link.querySelectorAll("img")].map(i => i.alt).join(" "), 80);

  async function checkImages() {
    const images = all("img").filter(image => image.getAttribute("src") || image.srcset);
    const lazy = images.filter(image => image.loading === "lazy");
    for (const image of lazy) image.loading = "eager";
    const decoded = Promise.allSettled(images.map(image => image.decode()));
    await Promise.race([decoded, new Promise(resolve => setTimeout(resolve, 3000))]);
    for (const image of lazy) image.loading = "lazy";
    for (const image of images.filter(shown)) {
      if (image.complete && !image.naturalWidth && (await image.decode().catch(() => "broken"))) {
        const resource = image.currentSrc || image.src;
        report("broken-image", image, `${short(resource)} is not a readable image`, { resource });
      }
    }
    const fileName = /\.(png|jpe?g|gif|svg|webp|avif|bmp|tiff?|heic)$|^(img|dsc[nf]?|pxl)[-_ ]?\d{3,}$/i;
    const vague = /^(an? )?(image|img|photo|picture|pic|graphic|alt|alt text|untitled|placeholder) ?\d*$/i;
    for (const image of all("img[alt], input[type=image][alt]").filter(shown)) {
      if (fileName.test(image.alt.trim())) report("alt-is-filename", image);
      else if (vague.test(image.alt.trim())) report("vague-alt-text", image);
    }
  }

  function checkOverflow() {
    const clips = element => getComputedStyle(element).overflowX !== "visible";
    const scroller = clips(root) || !document.body ? root : document.body;
    if (["hidden", "clip"].includes(getComputedStyle(scroller).overflowX)) return;
    const width = root.clientWidth;
    const pageWidth = (document.scrollingElement ?? root).scrollWidth;
    if (pageWidth <= width + 1) return;
    const leftwards = getComputedStyle(document.body ?? root).direction === "rtl";
    const sticksOut = element => {
      const box = element.getBoundingClientRect();
      const reach = clips(element) ? box.width : Math.max(box.width, element.scrollWidth);
      return leftwards ? box.right - reach < -1 : box.left + scrollX + reach > width + 1;
    };
    let culprit = document.body ?? root;
    while (culprit === document.body || culprit.getBoundingClientRect().width <= width) {
      const child = [...culprit.children].find(sticksOut);
      if (!child) break;
      culprit = child;
    }
    const sizes = `The page is ${pageWidth} px wide in a ${width} px window`;
    report("horizontal-overflow", culprit, `${sizes}: ${markup(culprit)}`);
  }

  function checkLinks() {
    const vague =
      /^((please )?(click|tap|go|see) here|here|click|click me|more|(read|learn|see) more|more info|link|this|this link|this page)$/i;
    for (const link of all("a[href]").filter(shown)) {
      const words = nameOf(link).replace(/^[^\p{L}]+|[^\p{L}]+$/gu, "");
      const described = hasAriaName(link) || link.hasAttribute("aria-describedby");
      if (vague.test(words) && !described) report("vague-link-text", link);
      // A link that shares the page by email has a subject and no recipient.
      const noMailbox = link.protocol === "mailto:" && !/.(@|%40)./.test(link.pathname);
      const isShare = !link.pathname && link.search;
      const noNumber = link.protocol === "tel:" && !/\d/.test(link.pathname);
      if ((noMailbox && !isShare) || noNumber) report("broken-contact-link", link);
    }
  }

  function checkControls() {
    for (const field of all("input[placeholder], textarea[placeholder]").filter(shown)) {
      const labelled = field.labels?.length || hasAriaName(field);
      if (field.placeholder.trim() && !labelled) report("placeholder-as-label", field);
    }
    const focusable = "a[href], button, input, select, textarea, summary, label, [tabindex]";
    for (const element of all(":is(div, span, img, li, a)[onclick]").filter(shown)) {
      const reachable = element.closest(focusable) || element.querySelector(focusable);
      const isBackdrop = !element.textContent.trim() && element.localName !== "img";
      if (!reachable && !isBackdrop) report("mouse-only-control", element);
    }
    for (const form of all("form:has(input[type=password][name])")) {
      // With neither attribute, a script usually sends the form.
      const method = form.getAttribute("method") ?? (form.hasAttribute("action") ? "get" : "");
      if (method.toLowerCase() === "get") report("password-in-url", form);
    }
  }

  function checkHandlers() {
    for (const type of ["onclick", "onsubmit", "onchange"]) {
      for (const element of all(`[${type}]`).filter(shown)) {
        const name = /^\s*(?:return\s+)?([a-z_$][\w$]*)\(/i.exec(element.getAttribute(type))?.[1];
        if (!name || name in element || name in document || name in (element.form ?? {})) continue;
        try {
          // A function declared with const or let is no property of window.
          (0, eval)(name);
        } catch (error) {
          if (error instanceof ReferenceError) report("missing-handler", element);
        }
      }
    }
  }

  function checkText() {
    const leaked =
      /\[object Object\]|[$€£¥] ?(NaN|undefined|null)\b|\b(NaN|undefined) ?[$€£¥%]|(^|[:,] )(undefined|NaN|Invalid Date)[.!]?$|\{\{ ?[\w.]+ ?\}\}/;
    const garbled = /\p{Ll}Ã[\u00a1-\u00bf]|â€[™œ“”˜¦]|â‚¬|Â[£©®°]|\ufffd/u;
    const walker = document.createTreeWalker(document.body ?? root, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const parent = walker.currentNode.parentElement;
      const text = walker.currentNode.data.replace(/\s+/g, " ").trim();
      const found = leaked.exec(text) ?? garbled.exec(text);
      if (!found || parent.closest("code, pre, kbd, samp, var, textarea") || !shown(parent)) continue;
      const excerpt = short(text.slice(Math.max(0, found.index - 60)), 140);
      report(leaked.test(text) ? "leaked-value" : "garbled-text", parent, `“${excerpt}”`);
    }
    if (/^(untitled( document| page)?|document|react app|vite app)$/i.test(document.title)) {
      report("placeholder-title", document.querySelector("title"));
    }
  }

  function checkIds() {
    // Icons pasted twice repeat their inner ids, to no harm.
    const elements = all("[id]:not([id=''], svg *)");
    for (const [id, sharing] of Map.groupBy(elements, element => element.getAttribute("id"))) {
      if (sharing.length < 2) continue;
      const evidence = `id="${short(id)}" is on ${sharing.length} elements`;
      report("duplicate-id", sharing[1], evidence, { selector: `#${short(id)}` });
    }
  }

  // Text that is still fading in would be measured as too faint.
  for (const animation of document.getAnimations()) {
    if (animation.playbackRate && Number.isFinite(animation.effect?.getComputedTiming().endTime)) {
      animation.finish();
    }
  }
  // Before the first await: after it, the page's security policy applies to eval.
  checkHandlers();
  await checkImages();
  for (const check of [checkOverflow, checkLinks, checkControls, checkText, checkIds]) check();

  const isScripted = link =>
    link.matches("[role], [onclick], [aria-controls], [data-toggle], [data-bs-toggle]");
  return {
    title: short(document.title),
    hasViewport: Boolean(document.querySelector("meta[name=viewport i]")),
    faults,
    anchors: all("[id], a[name]")
      .flatMap(element => [element.getAttribute("id"), element.getAttribute("name")])
      .filter(Boolean),
    links: all("a[href], area[href]")
      .filter(link => /^https?:$/.test(link.protocol))
      .slice(0, 2000)
      .map(link => ({ url: link.href, text: nameOf(link), scripted: isScripted(link) })),
  };
}
