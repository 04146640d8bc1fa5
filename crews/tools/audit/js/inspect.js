// Returns the page's links, and reports its plain bugs.
async ({ all, short, shown, report, contentOf, textNodes, isCode, finishAnimations, sidewaysScroll }) => {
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
  }

  function checkOverflow() {
    const scroll = sidewaysScroll();
    if (scroll) report("horizontal-overflow", scroll.culprit, scroll.evidence);
  }

  function checkLinks() {
    for (const link of all("a[href]").filter(shown)) {
      // A link that shares the page by email has a subject and no recipient.
      const noMailbox = link.protocol === "mailto:" && !/.(@|%40)./.test(link.pathname);
      const isShare = !link.pathname && link.search;
      const noNumber = link.protocol === "tel:" && !/\d/.test(link.pathname);
      if ((noMailbox && !isShare) || noNumber) report("broken-contact-link", link);
    }
  }

  function checkControls() {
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
    for (const { parentElement: parent, data } of textNodes()) {
      const text = data.replace(/\s+/g, " ").trim();
      const found = leaked.exec(text) ?? garbled.exec(text);
      if (!found || isCode(parent)) continue;
      const excerpt = short(text.slice(Math.max(0, found.index - 60)), 140);
      report(leaked.test(text) ? "leaked-value" : "garbled-text", parent, `“${excerpt}”`);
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

  finishAnimations();
  // Before the first await: after it, the page's security policy applies to eval.
  checkHandlers();
  await checkImages();
  for (const check of [checkOverflow, checkLinks, checkControls, checkText, checkIds]) check();

  const isScripted = link =>
    link.matches("[role], [onclick], [aria-controls], [data-toggle], [data-bs-toggle]");
  return {
    title: short(document.title),
    hasViewport: Boolean(document.querySelector("meta[name=viewport i]")),
    anchors: [...document.querySelectorAll("[id], a[name]")]
      .flatMap(element => [element.getAttribute("id"), element.getAttribute("name")])
      .filter(Boolean),
    links: all("a[href], area[href]")
      .filter(link => /^https?:$/.test(link.protocol))
      .slice(0, 2000)
      .map(link => ({ url: link.href, text: short(contentOf(link), 80), scripted: isScripted(link) })),
  };
}
