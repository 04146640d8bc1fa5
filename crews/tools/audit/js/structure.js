// Headings, lists and tables that only look like ones, and markup that is not what it claims.
kit => {
  const { all, exposed, visible, report, style, textOf, hasWords } = kit;
  const passages = kit.passages().filter(({ block }) => exposed(block));
  const size = node => parseFloat(style(node.parentElement).fontSize);
  const bold = node => style(node.parentElement).fontWeight >= 600;

  function checkHeadings() {
    const hasRole =
      "h1, h2, h3, h4, h5, h6, hgroup, header, footer, nav, a, button, label, legend, summary, " +
      "table, li, dl, figure, blockquote, address, [role]:not([role=main], [role=region], [role=document])";
    for (const [place, { block, nodes, text }] of passages.entries()) {
      const next = passages[place + 1];
      if (!next || next.text.length < 40 || text.length > 80 || !/^\p{L}.*[^.,;:!。]$/u.test(text)) continue;
      if (nodes.some(node => node.parentElement.closest(hasRole)) || textOf(block) !== text) continue;
      // A line right under a heading is a subtitle, a price or a byline, unless it outdoes that heading.
      const above = passages[place - 1];
      const heading = above?.block.closest("h1, h2, h3, h4, h5, h6");
      if (heading && !nodes.every(bold)) continue;
      if (next.block.closest("h1, h2, h3, h4, h5, h6, label") || /\d/.test(text) || !visible(block)) continue;
      const body = next.nodes.reduce((one, other) => (other.length > one.length ? other : one));
      const standsOut = node => size(node) >= size(body) * (bold(node) && !bold(body) ? 1.1 : 1.4);
      const isAbove = kit.box(block).bottom <= kit.box(next.block).top + 1;
      if (nodes.every(standsOut) && isAbove) report("fake-heading", block);
    }
    for (const heading of all("h1, h2, h3, h4, h5, h6").filter(exposed)) {
      const text = textOf(heading);
      if (text.length > 200 && /\p{Ll}[.!?] \p{Lu}/u.test(text)) report("paragraph-as-heading", heading);
    }
  }

  function checkLists() {
    const bullet = /^([*•·▪◦‣●○■►→✓✔-]) ?\p{L}/u;
    const number = line => Number(/^(\d{1,2})[.)] \p{L}/u.exec(line)?.[1]);
    const follows = (line, before) =>
      number(line) === number(before) + 1 ||
      (bullet.test(line) && bullet.test(before) && line[0] === before[0]);
    const lines = passages.flatMap(({ block, nodes, text }) => {
      if (block.closest("li, h1, h2, h3, h4, h5, h6, td, th, dl, nav, label, [role=listitem]")) return [];
      const isBroken = nodes.some(node => node.nextSibling?.localName === "br");
      const texts = isBroken ? block.innerText.split("\n", 200) : [text];
      return texts.map(line => ({ block, text: line.trim() })).filter(line => line.text);
    });
    let run = 1;
    for (const [place, line] of lines.entries()) {
      run = place && follows(line.text, lines[place - 1].text) ? run + 1 : 1;
      if (run === 3) report("fake-list", lines[place - 2].block);
    }
  }

  function checkSpacedColumns() {
    for (const block of new Set(kit.textNodes().map(node => kit.blockOf(node.parentElement)))) {
      const keepsSpaces = style(block).whiteSpaceCollapse.startsWith("preserve");
      if (!keepsSpaces && !block.querySelector(":scope > br")) continue;
      if (block.closest("[role=img], figure, code, samp, [aria-hidden=true]")) continue;
      // Program text is lined up too, and is marked or coloured as such.
      if (block.querySelector("code, samp, kbd, span") || block.matches("pre[class], textarea")) continue;
      const text = block.innerText.slice(0, 5000);
      const lines = text.split("\n").map(line => line.trim()).filter(Boolean);
      const marks = text.replace(/[\p{L}\d\s]/gu, "").length;
      const columns = lines.map(line => line.split(/[ \u00a0]{3,}|\t+/).length);
      if (lines.length < 3) continue;
      if (marks > 20 && marks > 4 * text.replace(/[^\p{L}\d]/gu, "").length) report("ascii-art", block);
      else if (!/[{}=;#<>]|--/.test(text) && columns.filter(count => count > 1).length >= Math.max(3, lines.length * 0.75)) {
        report("fake-table", block);
      }
    }
  }

  function checkTable(table) {
    const rows = [...table.rows].slice(0, 200);
    const cells = rows.flatMap(row => [...row.cells]);
    const isHeader = cell => cell.matches("th, [scope], [role=columnheader], [role=rowheader]");
    const headers = cells.filter(isHeader);
    if (table.matches("[role=presentation], [role=none]")) {
      if (headers.length || table.caption || table.summary.trim()) report("layout-table-markup", table);
      return;
    }
    if (table.hasAttribute("role") && table.role !== "table") return;
    const holdsPage = table.querySelector("nav, main, h1, h2, footer");
    const inner = table.querySelector("table:has(th)");
    if (headers.length && holdsPage && rows.length < 4) return report("layout-table-markup", table);
    if (headers.length && inner) return report("nested-table", inner);
    const widths = rows.map(row => [...row.cells].reduce((sum, cell) => sum + cell.colSpan, 0));
    if (!headers.length) {
      const filled = cells.filter(cell => textOf(cell) && textOf(cell).length <= 80);
      const holdsLayout = holdsPage || table.querySelector("table, ul, ol, input, select, textarea, pre");
      const isGrid = rows.length >= 3 && widths.every(width => width >= 2);
      const isIndex = filled.every(cell => cell.querySelector("a"));
      const hasHeadRow = table.tHead || [...(rows[0]?.cells ?? [])].every(cell => cell.querySelector("b, strong"));
      const isData = widths[0] >= 3 || hasHeadRow || table.caption;
      if (isGrid && isData && !holdsLayout && !isIndex && filled.length >= cells.length * 0.8) {
        report("table-without-headers", table);
      }
      return;
    }
    const isHeadRow = row => [...row.cells].every(cell => isHeader(cell) || !textOf(cell));
    const headRows = rows.filter(row => row.cells.length > 1 && isHeadRow(row) && hasWords(textOf(row)));
    const isTied = cells.some(cell => cell.hasAttribute("headers") || cell.hasAttribute("scope"));
    // A header that is only repeated down a long table needs no ties.
    const hasHeadRows = new Set(headRows.map(row => textOf(row))).size > 1;
    const hasHeadColumns = rows.some(row => !isHeadRow(row) && [...row.cells].filter(isHeader).length > 1);
    if ((hasHeadRows || (headRows.length && hasHeadColumns)) && !isTied) report("table-headers-unclear", table);
    const spansRows = cells.some(cell => cell.rowSpan !== 1);
    if (headRows[0] === rows[0] && !spansRows && widths.some(width => width > widths[0])) {
      report("table-columns-uneven", table);
    }
  }

  // Two columns are often swapped to no harm. Three pieces of one line that run backwards are a sequence.
  function checkOrder() {
    const plain = passages.map(({ block }) => block).filter(block => visible(block) && !block.querySelector(kit.FOCUSABLE) && !block.matches(kit.FOCUSABLE));
    for (const [parent, blocks] of Map.groupBy(plain, block => block.parentElement)) {
      if (blocks.length < 3 || style(parent).direction !== "ltr") continue;
      const boxes = blocks.map(kit.box);
      const runsBack = (one, place) => Math.abs(one.top - boxes[place].top) < 4 && one.right <= boxes[place].left + 1;
      const steps = boxes.slice(1).map(runsBack);
      if (steps.some((isBack, place) => isBack && steps[place + 1])) report("reading-order", parent);
    }
  }

  checkHeadings();
  checkOrder();
  checkLists();
  checkSpacedColumns();
  all("table").filter(exposed).forEach(checkTable);
}
