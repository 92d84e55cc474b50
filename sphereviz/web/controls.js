// Each control is built from a function that gives its latest description, and returns {node, refresh}.
import { box, cssColour, html } from "./dom.js";

const button = (text, onclick, title) => html("button", { type: "button", onclick, title: title || undefined }, text);
const labelled = (tag, kind, text, ...parts) =>
  html(tag, { class: `sv-control sv-${kind}` }, text && html("span", { class: "sv-label" }, text), ...parts);

export function segments(options, choose) {
  const buttons = options.map(([text, value]) => button(text, () => choose(value)));
  const refresh = (current, offered = () => true) =>
    options.forEach(([, value], i) => {
      buttons[i].setAttribute("aria-pressed", value === current);
      buttons[i].disabled = !offered(value);
    });
  return { node: box("segments", buttons), refresh };
}

export const CONTROLS = {
  Slider(spec, { session, motion }) {
    const { trait, label, low, high, step, unit } = spec(), digits = (String(step).split(".")[1] ?? "").length;
    const input = html("input", {
      type: "range", min: low, max: high, step, "aria-label": label,
      oninput() {
        motion.stop();
        session.set({ [trait]: input.valueAsNumber }, { held: true });
      },
      onchange: () => session.settle(),
    });
    const output = html("output");
    const refresh = () => {
      const value = session.state[trait];
      input.value = value;
      input.disabled = !session.varies(trait);
      output.textContent = (Number(value.toFixed(digits)) + 0).toFixed(digits).replace("-", "−") + unit;
    };
    return { node: labelled("label", "slider", label, input, output), refresh };
  },

  Choice(spec, { session }) {
    const { trait, label, options } = spec(), choose = (value) => session.set({ [trait]: value });
    const offered = (value) => session.offers(trait, value);
    if (options.length <= 5 && options.map(([text]) => text).join("").length <= 44) {
      const { node, refresh } = segments(options, choose);
      return { node: labelled("div", "choice", label, node), refresh: () => refresh(session.state[trait], offered) };
    }
    const menu = html(
      "select",
      { "aria-label": label, onchange: () => choose(options[menu.selectedIndex][1]) },
      options.map(([text, value]) => html("option", { disabled: offered(value) ? undefined : "" }, text)),
    );
    const refresh = () => {
      const index = options.findIndex(([, value]) => value === session.state[trait]);
      if (menu.selectedIndex !== index) menu.selectedIndex = index;
    };
    return { node: labelled("label", "choice", label, menu), refresh };
  },

  Toggle(spec, { session }) {
    const { trait, label, colour } = spec();
    const input = html("input", { type: "checkbox", role: "switch", onchange: () => session.set({ [trait]: input.checked }) });
    input.style.setProperty("--sv-accent", cssColour(colour));
    const refresh = () => Object.assign(input, { checked: session.state[trait], disabled: !session.varies(trait) });
    return { node: html("label", { class: "sv-control sv-toggle" }, input, label), refresh };
  },

  Button(spec, { session, motion }) {
    const node = button(spec().label, () => motion.glide(spec().state), spec().tooltip);
    const near = (a, b) => a === b || (typeof a === "number" && Math.abs(a - b) < 1e-6);
    const refresh = () => {
      const changes = Object.entries(spec().state);
      node.disabled = !changes.length;
      node.setAttribute("aria-pressed", !node.disabled && changes.every(([trait, value]) => near(session.state[trait], value)));
    };
    return { node, refresh };
  },

  Play(_, { motion }) {
    const node = button("", () => (motion.playing ? motion.pause() : motion.play()));
    node.className = "sv-play";
    const refresh = () => {
      const text = motion.playing ? "Pause" : "Play";
      if (node.textContent !== text) node.textContent = node.dataset.action = text;
    };
    return { node, refresh };
  },

  Upload(spec, { session }) {
    const input = html("input", {
      type: "file", accept: "image/*,.heic,.heif,.hif,.avif,.insp,.hdr,.exr", hidden: "",
      onchange() {
        if (input.files.length) session.upload(input.files[0]);
        input.value = "";
      },
    });
    const node = html("span", {}, button(spec().label, () => input.click()), input);
    node.hidden = !session.upload;
    return { node, refresh() {} };
  },
};
