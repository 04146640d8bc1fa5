// Sound without text, and motion that cannot be stopped.
async kit => {
  const { words, all, visible, report, box } = kit;
  const MAX_GIF_BYTES = 5 << 20;
  const canPause = all("button, a[href], input, [role=button], [role=switch]").some(control =>
    words.pause.test(kit.nameOf(control)),
  );
  const offersText = kit.textNodes().some(node => words.transcript.test(node.data));
  // Anything smaller is a spinner or a status light.
  const isLarge = element => visible(element) && Math.min(box(element).width, box(element).height) > 64;

  for (const player of all("audio, video")) {
    if (player.muted || !(player.currentSrc || player.querySelector("source"))) continue;
    if (player.autoplay && !player.controls && !canPause && !(player.duration <= 3 && !player.loop)) {
      report("autoplay-sound", player);
    }
    if (!kit.shown(player) || offersText || player.hasAttribute("aria-describedby")) continue;
    if (player.localName === "audio") report("audio-without-transcript", player);
    else if (![...player.textTracks].some(track => ["captions", "subtitles"].includes(track.kind))) {
      report("video-without-captions", player);
    }
  }
  for (const link of offersText ? [] : all("a[href]").filter(kit.exposed)) {
    if (/\.(mp3|m4a|wav|oga|ogg|opus|flac|aac)$/i.test(link.pathname)) report("audio-without-transcript", link);
  }
  if (canPause) return;

  for (const { effect, playState } of document.getAnimations()) {
    const target = effect?.target;
    if (!target || playState !== "running" || effect.getComputedTiming().iterations !== Infinity) continue;
    if (target.closest("[role=progressbar], [role=status], [aria-busy=true]") || effect.pseudoElement) continue;
    const moves = effect.getKeyframes().some(frame =>
      ["opacity", "visibility", "transform", "translate", "left", "top", "marginLeft"].some(name => name in frame),
    );
    if (moves && kit.hasWords(kit.textOf(target)) && box(target).width > 2) report("endless-motion", target);
  }

  async function loopsForEver(image) {
    const answer = await fetch(image.currentSrc, { cache: "force-cache", signal: AbortSignal.timeout(3000) });
    const start = await (await answer.blob()).slice(0, MAX_GIF_BYTES).arrayBuffer();
    const bytes = new TextDecoder("latin1").decode(start);
    const frames = bytes.split("\x00!\xf9\x04", 3).length - 1;
    return frames > 1 && bytes.includes("NETSCAPE2.0\x03\x01\x00\x00");
  }

  const gifs = all("img").filter(image => /\.gif($|\?)|^data:image\/gif/i.test(image.currentSrc) && isLarge(image));
  await Promise.allSettled(
    kit.first(10, gifs, "GIFs").map(async image => (await loopsForEver(image)) && report("endless-motion", image)),
  );
}
