// Text that a screen reader would get wrong, or that only some readers can follow.
kit => {
  const { words, report, style, short } = kit;
  const passages = kit.passages().filter(({ block }) => kit.exposed(block));
  const quote = (text, from = 0) => `“${short(text.slice(from), 140)}”`;
  const declared = element => element.closest("[lang]")?.getAttribute("lang").toLowerCase().split("-")[0];

  // Null unless one language clearly leads.
  function languageOf(text, least) {
    const tokens = text.toLowerCase().match(/\p{L}+/gu) ?? [];
    const [[best, hits], [, others]] = Object.entries(words.frequent)
      .map(([language, frequent]) => [language, tokens.filter(token => frequent.has(token))])
      .sort((one, other) => other[1].length - one[1].length);
    const isClear = hits.length >= 4 * others.length && hits.length >= tokens.length * 0.15;
    return isClear && new Set(hits).size >= least ? best : null;
  }

  function checkLanguages() {
    const page = declared(kit.root);
    const parts = passages.flatMap(({ block, nodes }) =>
      [...Map.groupBy(nodes, node => declared(node.parentElement))]
        .filter(([language]) => language)
        .map(([language, own]) => ({ block, language, text: short(own.map(node => node.data).join(" "), 2000) })),
    );
    // A language that we have no list for may share a few words with one that we have.
    const differs = (text, language, least) => {
      const found = languageOf(text, language in words.frequent ? least : 2 * least);
      return found && found !== language ? found : null;
    };
    const inherited = parts.filter(part => part.language === page);
    const whole = page && differs(inherited.map(part => part.text).join(" "), page, 4);
    if (whole) report("wrong-page-language", kit.root, `<html lang="${page}">, and the text is in “${whole}”`);
    for (const { block, language, text } of parts) {
      const found = !(whole && language === page) && differs(text, language, 3);
      if (found) report("unmarked-language", block, `${quote(text)} is in “${found}” and marked “${language}”`);
    }
  }

  function checkLetters({ block, nodes, text }) {
    for (const { data } of nodes) {
      const spaced = /(?<!\S)(\p{L}[ \u00a0]){4,30}\p{L}(?!\S)/u.exec(data);
      const letters = spaced?.[0].replace(/\s/g, "") ?? "";
      const isAlphabet = letters === [...letters].sort().join("");
      if (!isAlphabet && /[aeiou]/i.test(letters)) report("spaced-word", block, quote(data, spaced.index));
    }
    const lookAlike = /[a-z][аеорсухіѕο]{1,4}[a-z]|[\u{1d400}-\u{1d6a3}]{4}/u.exec(text);
    if (lookAlike) report("look-alike-letters", block, quote(text, Math.max(0, lookAlike.index - 20)));
    const rightToLeft = text.replace(/[^\p{sc=Arabic}\p{sc=Hebrew}]/gu, "").length;
    const runsLeftToRight = ({ parentElement: at }) => style(at).direction === "ltr" && style(at).unicodeBidi !== "plaintext";
    if (rightToLeft > Math.max(20, text.length / 2) && nodes.every(runsLeftToRight)) report("wrong-direction", block);
    const isTurned = block.dir === "rtl" && !rightToLeft && block.lang.split("-")[0] in words.frequent;
    if (isTurned) report("wrong-direction", block);
  }

  function checkInstructions({ block, text }) {
    if (/["“„«*]/.test(text) || words.otherCue.test(text)) return;
    for (const [rule, pattern] of [["colour-only-instruction", words.byColour], ["sensory-instruction", words.byPlace]]) {
      const found = pattern.exec(text);
      if (found) report(rule, block, quote(text, found.index));
    }
  }

  checkLanguages();
  for (const passage of passages) {
    checkLetters(passage);
    checkInstructions(passage);
  }
  // One block is enough to name the style that the rest share.
  const justified = passages.find(({ block, text }) => text.length > 200 && style(block).textAlign === "justify");
  if (justified) report("justified-text", justified.block);
}
