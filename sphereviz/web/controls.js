// Each control is built from a function that gives its latest description, and returns {node, refresh}.
import { ANGLES, clamp } from "./algebra.js";
import { box, cssColour, html, rebuild } from "./dom.js";

const KEY_STEPS = { ArrowRight: 1, ArrowUp: 1, ArrowLeft: -1, ArrowDown: -1 };

const button = (text, onclick, title) =>
  html("button", { type: "button", onclick, title: title || undefined }, text);
const labelled = (tag, kind, text, ...parts) =>
  html(tag, { class: `sv-control sv-${kind}` }, text && html("span", { class: "sv-label" }, text), ...parts);

export function segments(options, choose) {
  const buttons = options.map(([text, value]) => button(text, () => choose(value)));
  const refresh = (current, offered = (_) => true) =>
    options.forEach(([, value], i) => {
      buttons[i].setAttribute("aria-pressed", String(value === current));
      buttons[i].disabled = !offered(value);
    });
  return { node: box("segments", buttons), refresh };
}

export const CONTROLS = {
  Slider(spec, { session, motion }) {
    const { trait, label, low, high, step, unit } = spec(),
      digits = (String(step).split(".")[1] ?? "").length;
    const isAngle = ANGLES.includes(trait); // any other value keeps to the slider's digits
    const stops = () => session.choices(trait)?.sort((a, b) => a - b);
    const choose = (value) => {
      motion.stop();
      session.set({
        [trait]: stops()?.sort((a, b) => Math.abs(a - value) - Math.abs(b - value))[0] ?? value,
      });
    };
    const ticks = box("ticks");
    const input = html("input", {
      type: "range",
      min: low,
      max: high,
      step,
      "aria-label": label,
      oninput: () => choose(input.valueAsNumber),
      onkeydown(event) {
        const way = KEY_STEPS[event.key],
          values = stops();
        if (!way || !values) return;
        event.preventDefault();
        const ahead = values.filter((value) => way * (value - session.state[trait]) > 1e-6);
        if (ahead.length) choose(ahead.at(way > 0 ? 0 : -1));
      },
      onpointerup: () => input.focus(), // a notebook has taken the focus for its cell
    });
    const typed = html("input", {
      type: "text",
      inputmode: "decimal",
      class: "sv-typed",
      "aria-label": `${label}, typed`,
      onfocus: () => typed.select(),
      onblur: () => refresh(),
      onkeydown: ({ key }) => key === "Enter" && input.focus(), // a notebook keeps Enter from causing a change
      onchange() {
        const value = parseFloat(typed.value.replace("−", "-").replace(",", "."));
        if (!Number.isNaN(value)) choose(clamp(isAngle ? value : Number(value.toFixed(digits)), low, high));
      },
    });
    const refresh = () => {
      const value = session.state[trait];
      input.value = value;
      const values = stops() ?? [];
      input.disabled = typed.disabled = values.length === 1;
      const tick = (at) => html("i", { style: { left: `${(100 * (at - low)) / (high - low)}%` } });
      rebuild(ticks, values, () => (values.length > 1 ? values.map(tick) : []));
      const shown = Number(value.toFixed(isAngle ? 1 : digits)) + 0;
      if (document.activeElement !== typed)
        typed.value = (isAngle ? String(shown) : shown.toFixed(digits)).replace("-", "−") + unit;
    };
    return { node: labelled("div", "slider", label, box("track", input, ticks), typed), refresh };
  },

  Choice(spec, { session }) {
    const { trait, label, options } = spec(),
      choose = (value) => session.set({ [trait]: value });
    const offered = (value) => session.offers({ [trait]: value });
    if (options.length <= 5 && options.map(([text]) => text).join("").length <= 44) {
      const { node, refresh } = segments(options, choose);
      return {
        node: labelled("div", "choice", label, node),
        refresh: () => refresh(session.state[trait], offered),
      };
    }
    const menu = html(
      "select",
      { "aria-label": label, onchange: () => choose(options[menu.selectedIndex][1]) },
      options.map(([text]) => html("option", {}, text)),
    );
    const refresh = () => {
      const index = options.findIndex(([, value]) => value === session.state[trait]);
      if (menu.selectedIndex !== index) menu.selectedIndex = index;
      for (const [i, [, value]] of options.entries()) menu.options[i].disabled = !offered(value);
    };
    return { node: labelled("label", "choice", label, menu), refresh };
  },

  Toggle(spec, { session }) {
    const { trait, label, colour } = spec();
    const input = html("input", {
      type: "checkbox",
      role: "switch",
      onchange: () => session.set({ [trait]: input.checked }),
    });
    input.style.setProperty("--sv-accent", cssColour(colour));
    const refresh = () =>
      Object.assign(input, {
        checked: session.state[trait],
        disabled: !session.offers({ [trait]: !session.state[trait] }),
      });
    return { node: html("label", { class: "sv-control sv-toggle" }, input, label), refresh };
  },

  Button(spec, { session, motion }) {
    const target = () => (spec().is_random ? session.randomTurn(spec().state) : spec().state);
    const node = button(spec().label, () => motion.glide(target()), spec().tooltip);
    const near = (a, b) =>
      JSON.stringify(a) === JSON.stringify(b) || (typeof a === "number" && Math.abs(a - b) < 1e-6);
    const refresh = () => {
      const changes = Object.entries(target());
      if (node.textContent !== spec().label) node.textContent = spec().label;
      node.title = spec().tooltip;
      node.disabled = !changes.length || !session.offers(Object.fromEntries(changes));
      node.setAttribute(
        "aria-pressed",
        String(!node.disabled && changes.every(([trait, value]) => near(session.state[trait], value))),
      );
    };
    return { node, refresh };
  },

  Play(_, { motion, session }) {
    const node = button("", () => (motion.playing ? motion.pause() : motion.play()));
    node.className = "sv-play";
    const refresh = () => {
      const text = motion.playing ? "Pause" : "Play";
      if (node.textContent !== text) node.textContent = node.dataset.action = text;
      node.disabled = !session.turns;
    };
    return { node, refresh };
  },

  Upload(spec, { session }) {
    const input = html("input", {
      type: "file",
      accept: "image/*,.heic,.heif,.hif,.avif,.insp,.hdr,.exr",
      hidden: "",
      onchange() {
        if (input.files.length) session.upload(input.files[0]);
        input.value = "";
      },
    });
    const node = html(
      "span",
      {},
      button(spec().label, () => input.click()),
      input,
    );
    node.hidden = !session.upload;
    return { node, refresh() {} };
  },
};
