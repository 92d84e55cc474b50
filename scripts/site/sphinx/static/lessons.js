// Fits each view's frame to it, and holds back the results of a Predict question until it is answered.
const darkness = matchMedia("(prefers-color-scheme: dark)");
const views = () => [...document.querySelectorAll("iframe.view")];

function brief(view) {
  const { theme } = document.body.dataset;
  const dark = theme === "dark" || (theme !== "light" && darkness.matches);
  view.contentWindow.postMessage({ sphereviz: true, dark, room: Math.max(innerHeight, 600) }, "*");
}

addEventListener("message", ({ source, data }) => {
  const view = data?.spherevizHeight && views().find((one) => one.contentWindow === source);
  if (!view) return;
  view.style.height = `${data.spherevizHeight}px`;
  brief(view);
});

function holdBack(question) {
  const results = [];
  for (let next = question.nextElementSibling; next; next = next.nextElementSibling) {
    if (next.matches(".output, .figure, details")) results.push(next);
    if (next.matches("details, section")) break;
  }
  const note = Object.assign(document.createElement("p"), {
    className: "choose-first",
    textContent: "Choose an answer above to see the result.",
  });
  results[0]?.before(note);
  for (const result of results) result.classList.add("held-back");
  const reveal = () => {
    note.remove();
    for (const result of results) result.classList.remove("held-back");
  };
  question.addEventListener("toggle", reveal, { capture: true });
}

// An equation that is still too wide after it has wrapped is set smaller.
function fitEquations() {
  for (const math of document.querySelectorAll(".math.block > math")) {
    math.style.zoom = 1;
    math.style.zoom = Math.max(0.65, Math.min(1, math.parentElement.clientWidth / (math.scrollWidth + 2)));
  }
}

addEventListener("resize", fitEquations);
addEventListener("load", () => document.fonts.ready.then(fitEquations));
addEventListener("DOMContentLoaded", () => {
  document.querySelectorAll("blockquote:has(details)").forEach(holdBack);
  const follow = () => views().forEach(brief);
  new MutationObserver(follow).observe(document.body, { attributeFilter: ["data-theme"] });
  darkness.addEventListener("change", follow);
});
