// Form fields whose label, group, error or outline does not reach everyone.
kit => {
  const { words, all, exposed, visible, report, style, nameOf, textOf, hasAriaName, painted } = kit;
  const FIELD =
    "input:not([type=hidden], [type=submit], [type=button], [type=reset], [type=image]), select, textarea";
  const GROUP = "fieldset, [role=group], [role=radiogroup]";
  const fields = all(FIELD).filter(exposed);
  const isChoice = field => ["radio", "checkbox"].includes(field.type);
  const legendOf = group => group.querySelector(":scope > legend");
  const isNamed = group => hasAriaName(group) || (legendOf(group) && kit.contentOf(legendOf(group)));

  function checkLabels() {
    for (const field of fields) {
      if (field.placeholder?.trim() && !field.labels.length && !hasAriaName(field)) {
        report("placeholder-as-label", field);
      }
    }
    for (const label of all("label[for]").filter(label => exposed(label) && !label.control)) {
      const target = document.getElementById(label.htmlFor);
      const beside = label.querySelector(FIELD) ?? label.nextElementSibling;
      // A nameless field beside it is axe-core's finding already.
      const isReported = beside?.matches(FIELD) && !nameOf(beside);
      if (!target && !isReported) report("label-without-field", label);
    }
    const placeOf = field => field.closest(`${GROUP}, tr, li, section, article, form, dialog`);
    for (const together of Map.groupBy(fields, placeOf).values()) {
      const plain = together.filter(field => nameOf(field) && !field.hasAttribute("aria-describedby"));
      for (const [one, other] of Map.groupBy(plain, nameOf).values()) {
        if (other && !isChoice(other)) report("same-label", other, `${kit.markup(one)} and ${kit.markup(other)}`);
      }
    }
  }

  function checkGroups() {
    const choices = fields.filter(field => isChoice(field) && field.name && !field.closest("td, th"));
    for (const ofForm of Map.groupBy(choices, field => field.form).values()) {
      for (const [one, other] of Map.groupBy(ofForm, field => field.name).values()) {
        if (other && !one.closest(GROUP) && !one.hasAttribute("aria-describedby")) report("ungrouped-choices", one);
      }
    }
    for (const group of all("fieldset:not([role=none], [role=presentation])").filter(exposed)) {
      // Fieldsets also serve to disable a part of a form, and then need no name.
      const inside = all(FIELD, group).filter(field => field.closest(GROUP) === group);
      const needsName = legendOf(group) || (inside.length > 1 && !group.disabled && !group.closest("[role=region]"));
      if (needsName && !isNamed(group)) report("unnamed-group", group);
      else if (textOf(group) && !group.querySelector(`${kit.FOCUSABLE}, output`)) report("group-without-fields", group);
    }
  }

  const isRed = colour => colour && colour[0] > 140 && colour[0] > 2 * Math.max(colour[1], colour[2]);
  const edgeOf = field => painted(field, style(field).borderBottomColor);

  function checkErrors(field) {
    const hasRedEdge = other => parseFloat(style(other).borderBottomWidth) > 0 && isRed(edgeOf(other));
    const wrapper = kit.ancestors(field).slice(1, 4).findLast(at => at.querySelectorAll(FIELD).length === 1);
    const nearby = wrapper ? all("*", wrapper) : [field.previousElementSibling, field.nextElementSibling];
    const notes = nearby.filter(note => note && !note.childElementCount && visible(note));
    const message = notes.find(note => words.error.test(textOf(note)) && isRed(painted(note, style(note).color)));
    const ties = [...field.labels, ...["aria-describedby", "aria-errormessage", "aria-labelledby"].flatMap(name => kit.referenced(field, name))];
    if (message) {
      const isTied = ties.some(tie => tie.contains(message)) || message.closest("legend, [role=alert], [aria-live]");
      if (!isTied) report("error-not-tied", message);
    } else if (hasRedEdge(field) && field !== document.activeElement) {
      const isExplained = [...notes, ...ties].some(note => words.error.test(textOf(note)) || textOf(note).includes("*"));
      const isHouseStyle = fields.length > 1 && fields.every(hasRedEdge);
      if (!isExplained && !isHouseStyle && !field.hasAttribute("aria-describedby")) report("error-by-colour", field);
    }
  }

  // Someone who moves from field to field hears the label, and not what stands between the two.
  function checkHint(field) {
    const hint = field.previousElementSibling;
    if (!hint || ![...field.labels].includes(hint.previousElementSibling) || field.hasAttribute("aria-describedby")) return;
    const isText = !hint.matches(`label, ${kit.FOCUSABLE}`) && !hint.querySelector(FIELD) && exposed(hint);
    if (isText && textOf(hint).split(" ").length > 2 && !nameOf(field).includes(textOf(hint))) report("hint-not-tied", hint);
  }

  function checkOutline(field) {
    const look = style(field);
    if (field.value || field.placeholder || field.disabled || look.boxShadow !== "none") return;
    const sides = ["Top", "Right", "Bottom", "Left"].filter(side => parseFloat(look[`border${side}Width`]));
    const colours = [painted(field), ...sides.map(side => painted(field, look[`border${side}Color`]))];
    const behind = painted(field.parentElement);
    // Without a border of its own, the field's outline is usually drawn by an element around it.
    if (!sides.length || !behind || colours.includes(null) || look.borderTopStyle === "inset") return;
    const best = Math.max(...colours.map(colour => kit.contrast(colour, behind)));
    if (best > 1 && best < 2.995) report("faint-field", field, `${best.toFixed(2)}:1 for ${kit.markup(field)}`);
  }

  checkLabels();
  checkGroups();
  const typed = fields.filter(field => visible(field) && !/^(radio|checkbox|range|color|file)$/.test(field.type));
  for (const field of kit.first(200, typed, "fields")) {
    checkErrors(field);
    checkHint(field);
    if (field.localName !== "select") checkOutline(field);
  }
}
