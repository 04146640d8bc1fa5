// Names and text alternatives that are there, and say nothing.
kit => {
  const { words, all, exposed, report, bare, nameOf, contentOf, hasAriaName, textOf, box, blockOf } = kit;

  function checkImages() {
    for (const image of all("img[alt], input[type=image][alt], [role=img][aria-label]").filter(exposed)) {
      const alt = kit.short(image.getAttribute("aria-label") ?? image.alt);
      const isSpacer = image.naturalWidth === 1 && image.naturalHeight === 1 && /\.gif$/i.test(image.src);
      if (words.fileName.test(alt)) report("alt-is-filename", image);
      else if (words.vagueAlt.test(bare(alt))) report("vague-alt-text", image);
      else if (image.type === "image" && words.vagueLink.test(bare(alt))) report("vague-alt-text", image);
      else if (!alt && image.title?.trim() && !image.closest("a, button")) report("titled-decoration", image);
      else if (alt && isSpacer && !image.closest("a, button")) report("described-spacer", image);
    }
  }

  function checkTitles() {
    if (words.vagueTitle.test(kit.short(document.title))) {
      report("placeholder-title", document.querySelector("title"));
    }
    for (const frame of all("iframe[title]").filter(exposed)) {
      const title = nameOf(frame);
      if (words.vagueTitle.test(title) || /^https?:\/\/\S+$|^\S+\.html?$/.test(title)) {
        report("vague-frame-title", frame);
      }
    }
  }

  const links = all("a[href]").filter(link => exposed(link) && link instanceof HTMLAnchorElement);
  const described = control => hasAriaName(control) || control.hasAttribute("aria-describedby");

  function checkWording() {
    for (const link of links.filter(link => !described(link))) {
      const isIdentifier = kit.isCode(link) || link.querySelector("code");
      if (words.vagueLink.test(bare(contentOf(link))) && !isIdentifier) report("vague-link-text", link);
    }
    for (const control of all("a[href], button, [role=button]").filter(exposed)) {
      // An emoji has a spoken name, and a mark that leads within the page is a footnote's or a heading's.
      const isMark = /^[\p{P}\p{Sm}\p{Co}\u2190-\u21ff\u25a0-\u25ff\u2630\u2715 ]{1,3}$/u.test(contentOf(control));
      if (isMark && !described(control) && !control.hash && !control.querySelector("code")) {
        report("symbol-as-name", control);
      }
    }
  }

  // WCAG lets a link's sentence, cell, list item or heading tell it from its namesakes.
  function checkNamesakes() {
    const headings = new Map();
    let heading = null;
    for (const element of all("h1, h2, h3, h4, h5, h6, [role=heading], a[href]")) {
      if (element.matches("a")) headings.set(element, heading);
      else heading = element;
    }
    const plain = links.filter(link => !described(link) && !link.closest("td, th, dd, li li"));
    const alone = [...Map.groupBy(plain, link => link.closest("li, p") ?? blockOf(link))]
      .filter(([context, [link]]) => textOf(context) === textOf(link) && kit.hasWords(nameOf(link)))
      .map(([, [link]]) => link);
    const areaOf = link => link.closest("nav, header, footer, aside, article, section, figure");
    for (const named of Map.groupBy(alone, link => nameOf(link).toLowerCase()).values()) {
      for (const [one, ...others] of Map.groupBy(named, link => headings.get(link)).values()) {
        const other = others.find(link => link.pathname !== one.pathname && areaOf(link) === areaOf(one));
        if (other) report("same-link-text", other, `${kit.markup(one)} and ${kit.markup(other)}`);
      }
    }
  }

  function checkTwins() {
    for (const [place, link] of links.entries()) {
      const before = links[place - 1];
      if (before?.href !== link.href || [before, link].some(one => one.tabIndex < 0)) continue;
      const pictures = [before, link].filter(one => !textOf(one) && one.querySelector("img"));
      const adjoin = Math.abs(box(link).top - box(before).top) <= box(before).height + box(link).height;
      if (pictures.length === 1 && adjoin && nameOf(before).toLowerCase() === nameOf(link).toLowerCase()) {
        report("doubled-link", pictures[0]);
      }
    }
  }

  for (const check of [checkImages, checkTitles, checkWording, checkNamesakes, checkTwins]) check();
}
