// Turns the slides of a deck. The address holds the slide's number, so a reload keeps the place.
const main = document.querySelector("main");
const slides = [...main.querySelectorAll("section")];
const [back, next] = document.querySelectorAll("nav button");
const STEPS = { ArrowRight: 1, ArrowDown: 1, PageDown: 1, ArrowLeft: -1, ArrowUp: -1, PageUp: -1 };
const LEAST_PIXELS = 15;

const current = () => Math.min(Math.max(Number(location.hash.slice(1)) || 1, 1), slides.length);

function go(step = 0) {
  if (step) location.hash = String(Math.min(Math.max(current() + step, 1), slides.length));
}

function show() {
  const slide = slides[current() - 1];
  for (const other of slides) other.hidden = other !== slide;
  main.style.scale = String(Math.min(innerWidth / main.offsetWidth, innerHeight / main.offsetHeight));
  const overflows = () => slide.scrollHeight > slide.clientHeight;
  for (let size = 28; size >= LEAST_PIXELS && overflows(); size--) slide.style.fontSize = `${size}px`;
  document.querySelector("nav span").textContent = `${current()} / ${slides.length}`;
  focus(); // from an explorer that has just been hidden
}

back.addEventListener("click", () => go(-1));
next.addEventListener("click", () => go(1));
addEventListener("keydown", ({ key }) => go(STEPS[key]));
addEventListener("message", ({ data, source }) => {
  go(STEPS[data?.spherevizKey]);
  if (data?.spherevizHeight)
    /** @type {Window} */ (source).postMessage({ sphereviz: true, dark: false, grow: 2 }, "*");
});
addEventListener("hashchange", show);
addEventListener("resize", show);
show();
