// Works a page's controls, and sees whether the keyboard and a screen reader get the same.
kit => {
  const { FOCUSABLE, all, visible, report, style, box, ancestors, textOf } = kit;
  const MAX_CONTROLS = 20;
  const MAX_HOVERS = 8;
  const record = window[Symbol.for("audit record")];
  const NATIVE = "a[href], button, input, select, textarea, summary, label, option, audio, video, iframe";
  const WIDGET = ":is([role=button], [role=link], [role=checkbox], [role=switch])";
  // Arrow keys move within these, so their parts are rightly no tab stops.
  const COMPOSITE = ["menu", "menubar", "tablist", "listbox", "tree", "grid", "treegrid", "radiogroup", "toolbar", "combobox", "application"]
    .map(role => `[role=${role}]`).concat("[aria-activedescendant]").join();

  const listens = (element, ...types) =>
    types.some(type => element[`on${type}`] || record.listeners.get(element)?.has(type));
  const isTabStop = element => element.matches(FOCUSABLE) && element.tabIndex >= 0 && !element.disabled && kit.shown(element);
  const usable = element => visible(element) && !element.closest("[inert], :disabled, [aria-disabled=true]");
  const oneOfEach = elements => [...Map.groupBy(elements, kit.kindOf).values()].map(alike => alike[0]);
  const pause = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));
  const settle = () => pause(50).then(kit.finishAnimations);
  const everything = () => all("body *:not(svg *)");

  let changes = 0;
  new MutationObserver(list => (changes += list.length)).observe(document, {
    subtree: true, childList: true, attributes: true, characterData: true,
  });
  const activity = () => changes + record.acts;

  let seenBefore = new Set();
  const remember = () => (seenBefore = new Set(everything().filter(kit.shown)));
  function appeared(isSeen = kit.shown) {
    const fresh = new Set(everything().filter(element => !seenBefore.has(element) && isSeen(element)));
    return [...fresh].filter(element => !fresh.has(element.parentElement) && kit.hasWords(textOf(element)));
  }

  // True if the page answered at once. Later changes may be a clock's or a carousel's.
  async function click(element) {
    await null;
    const before = activity();
    for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
      element.dispatchEvent(new PointerEvent(type, { bubbles: true, cancelable: true, composed: true, view: window }));
    }
    for (let turn = 0; turn < 5; turn++) await null;
    return activity() > before;
  }

  function isMouseOnly(element) {
    const looksClickable = style(element).cursor === "pointer" && style(element.parentElement).cursor !== "pointer";
    if (!looksClickable && !element.matches(`${WIDGET}, button, a[href]`) && !listens(element, "click", "mousedown")) return false;
    if (element.closest(`${COMPOSITE}, label, [aria-hidden=true]`) || !usable(element)) return false;
    const holders = ancestors(element).filter(at => at === element || at.matches(`${NATIVE}, ${WIDGET}`));
    if ([...holders, ...all(FOCUSABLE, element)].some(isTabStop) || element.matches("input, select, textarea, option")) return false;
    const isBackdrop = box(element).width * box(element).height > (innerWidth * innerHeight) / 4;
    // The arrow of a combobox or a spin button repeats what keys do in the field beside it.
    const hasKeys = ancestors(element).slice(1, 3).some(at => at.querySelector("[role=combobox], [role=spinbutton], [role=slider], input[type=number]"));
    const hasTwin = () => all(FOCUSABLE).some(other =>
      (element.href ? other.href === element.href : kit.nameOf(other) === kit.nameOf(element)) && isTabStop(other));
    return !isBackdrop && !hasKeys && { hasTwin };
  }

  const isScripted = element =>
    element.matches(`${WIDGET}, button:not(form *), button[type=button], input[type=button], a[href^="#"]:not([href^="#/"]), a[href^="javascript:" i]`)
      ? !element.hash || listens(element, "click")
      : !element.matches(NATIVE) && !element.role && listens(element, "click") && !element.querySelector(FOCUSABLE);

  // Before anything is pressed: what a press adds may be a mere picture of something.
  const mouseOnly = oneOfEach(everything().filter(isMouseOnly));
  let controls, control, dialog, mark, hovers, hovered, extra;
  const stateOf = element => [element, element.parentElement].flatMap(at => [
    ...["aria-expanded", "aria-pressed", "aria-selected", "aria-checked", "open"].map(name => at?.getAttribute(name)),
  ]).concat(kit.nameOf(element), ...all("[aria-expanded]", element).map(at => at.ariaExpanded)).join();

  // It lies over the middle of the window, and the page behind it cannot be clicked.
  function modalAmong(elements) {
    const covers = (x, y) => {
      const top = document.elementFromPoint(x, y);
      return ancestors(top).some(at => !seenBefore.has(at) && at !== document.body && /fixed|absolute/.test(style(at).position));
    };
    const isModal = covers(5, 5) && covers(innerWidth - 25, innerHeight - 25);
    return isModal ? elements.find(element => ancestors(element).some(at => /fixed|absolute/.test(style(at).position))) : null;
  }

  function hoverSelectors(rules) {
    return [...rules].flatMap(rule => {
      const reveals = ["display", "visibility", "opacity", "left"].some(name => rule.style?.[name]);
      const own = reveals ? (rule.selectorText ?? "").slice(0, 2000).split(",") : [];
      const triggers = own.filter(part => /:hover\s*[\s>+~]\s*\S/.test(part)).map(part => part.split(":hover")[0]);
      return [...triggers, ...hoverSelectors(rule.cssRules ?? [])];
    });
  }

  // Another site's style sheet cannot be read, and half of a selector may be no selector.
  const orNothing = read => { try { return read(); } catch { return []; } };
  const middleOf = element => {
    const { left, top, width, height } = element.getClientRects()[0] ?? box(element);
    return [left + width / 2, top + height / 2];
  };

  return {
    async checkFields() {
      const choices = all("select, input[type=radio], input[type=checkbox]").filter(usable);
      for (const field of kit.first(MAX_CONTROLS, oneOfEach(choices), "kinds of field")) {
        if (field.hasAttribute("aria-describedby") || field.options?.length < 2) continue;
        const before = record.departures;
        if (field.options) field.selectedIndex = (field.selectedIndex + 1) % field.options.length;
        else field.checked = true;
        for (const type of ["input", "change"]) field.dispatchEvent(new Event(type, { bubbles: true }));
        await pause(0);
        if (record.departures > before) report("input-changes-context", field);
      }
      for (const field of all("input[type=password], input[autocomplete=one-time-code]").filter(usable)) {
        const clipboardData = new DataTransfer();
        clipboardData.setData("text/plain", "123456");
        const before = field.value;
        const isTaken = field.dispatchEvent(new ClipboardEvent("paste", { bubbles: true, cancelable: true, clipboardData }));
        if (!isTaken && field.value === before) report("paste-blocked", field);
      }
    },

    findHovers() {
      const selectors = [...document.styleSheets].flatMap(sheet => orNothing(() => hoverSelectors(sheet.cssRules)));
      const styled = kit.first(200, [...new Set(selectors)], "hover styles").flatMap(selector => orNothing(() => all(selector)));
      const hides = element => all("*", element.parentElement ?? element).some(part => !visible(part));
      const scripted = everything().filter(element => listens(element, "mouseover", "mouseenter", "pointerenter"));
      const found = [...oneOfEach([...new Set(styled)].filter(usable).slice(0, 300).filter(hides)), ...oneOfEach(scripted.filter(usable))];
      hovers = kit.first(MAX_HOVERS, [...new Set(found)].filter(element => !element.closest(COMPOSITE)), "kinds of element that answer to the pointer");
      return hovers.length;
    },

    aim(index) {
      hovered = hovers[index];
      document.activeElement?.blur();
      hovered.scrollIntoView({ block: "center" });
      kit.finishAnimations();
      seenBefore = new Set(everything().filter(visible));
      return middleOf(hovered);
    },

    async showsMore() {
      await settle();
      [extra] = appeared(visible);
      return Boolean(extra);
    },

    // The pointer has left by now. Returns the number of tab stops that might show the same.
    async stopsNearHover() {
      await settle();
      if (visible(extra)) return null;
      const described = extra.id ? all(`[aria-describedby~="${CSS.escape(extra.id)}"], [aria-controls~="${CSS.escape(extra.id)}"]`) : [];
      const near = [hovered.closest(FOCUSABLE), ...all(FOCUSABLE, hovered), ...described, hovered.nextElementSibling];
      controls = [...new Set(near)].filter(element => element && isTabStop(element)).slice(0, 3);
      return controls.length;
    },

    focusNearHover: index => controls[index].focus(),

    async showsSame() {
      await settle();
      return appeared(visible).some(element => element.contains(extra) || textOf(element) === textOf(extra));
    },

    reportHover() {
      if (!kit.nameOf(hovered).includes(textOf(extra)) || hovered.contains(extra)) report("hover-only-content", hovered);
    },

    async checkMouseOnly() {
      for (const element of kit.first(MAX_CONTROLS, mouseOnly, "kinds of clickable element")) {
        const suspect = element.isConnected && isMouseOnly(element);
        if (!suspect || suspect.hasTwin()) continue;
        const evidence = kit.markup(element);
        if (element.matches(`a[href], button, ${WIDGET}`) || (await click(element))) report("mouse-only-control", element, evidence);
      }
    },

    findControls() {
      const found = everything().filter(element => isTabStop(element) && usable(element) && isScripted(element));
      controls = kit.first(MAX_CONTROLS, oneOfEach(found.filter(element => !element.closest(COMPOSITE))), "kinds of control");
      return controls.length;
    },

    // Returns the keys that have to work it, or null if it is out of reach by now.
    focusControl(index) {
      control = controls[index];
      control.focus();
      if (document.activeElement !== control) return null;
      remember();
      mark = { state: stateOf(control), evidence: kit.markup(control) };
      if (control.matches("a[href][role=button]")) return ["Space"];
      if (control.matches(NATIVE)) return ["Enter"];
      return control.role === "link" ? ["Enter"] : ["Space", "Enter"];
    },

    async beforeKey() {
      await null;
      mark.activity = activity();
    },

    async keyWorked() {
      await settle();
      return activity() > mark.activity || document.activeElement !== control;
    },

    // Returns whether a modal dialog has opened.
    async judge(keyWorked) {
      const isCustom = !control.matches(NATIVE);
      const clickWorked = !keyWorked && (isCustom || control.matches("a[role=button]")) && (await click(control));
      if (clickWorked) report("keys-do-nothing", control, mark.evidence);
      if (isCustom && !control.role && (keyWorked || clickWorked)) report("control-without-role", control, mark.evidence);
      if (clickWorked) await settle();
      const fresh = appeared();
      dialog = modalAmong(fresh);
      if (dialog) {
        const DIALOG = "dialog, [role=dialog], [role=alertdialog]";
        if (!fresh.some(part => part.closest(DIALOG) || part.querySelector(DIALOG))) report("dialog-without-role", dialog);
        return true;
      }
      const isTold = stateOf(control) !== mark.state || document.activeElement !== control || control.ariaHasPopup;
      const panel = fresh.find(part => !part.closest("[aria-live], [role=alert], [role=status], [role=tooltip], [popover]"));
      if (panel && !isTold) {
        await click(control);
        // Long enough for a panel that a script slides shut.
        await pause(500);
        if (!kit.shown(panel) && !appeared().length) report("state-not-told", control, mark.evidence);
      }
      return false;
    },

    focusPlace() {
      const element = document.activeElement;
      if (element === document.body) return "nowhere";
      return seenBefore.has(element) ? "behind" : "dialog";
    },

    dialogStops: () => all(FOCUSABLE, dialog).filter(isTabStop).length,
    reportDialog: rule => report(rule, control, mark.evidence),

    async isDialogOpen() {
      await settle();
      if (kit.shown(dialog)) await pause(500);
      return kit.shown(dialog);
    },

    focusCloser() {
      const closer = all(FOCUSABLE, dialog).find(one => isTabStop(one) && kit.words.close.test(kit.nameOf(one)));
      closer?.focus();
      return Boolean(closer);
    },

    // Where no script gives the focus back, the browser goes on from the dialog's place in the page.
    isFocusLost() {
      const stops = all(FOCUSABLE).filter(isTabStop);
      const follows = stop => dialog.compareDocumentPosition(stop) & Node.DOCUMENT_POSITION_FOLLOWING;
      const isNext = dialog.isConnected && stops.findLast(stop => !follows(stop)) === control;
      return control.isConnected && !isNext && (document.activeElement === document.body || !kit.shown(document.activeElement));
    },
  };
}
