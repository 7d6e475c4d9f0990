// The instructions of a function beside its source, with their weights under the filters.

import { byId, fill, make } from "./dom.js";
import { fileName } from "./format.js";
import { listing, listingRow, scrollToRow } from "./listing.js";
import { tallyFrames } from "./tally.js";
import { weigh } from "./weights.js";

/**
 * @typedef {import("./model.js").Model} Model
 * @typedef {import("./profile.js").Profile} Profile
 * @typedef {import("./profile.js").Assembly} Assembly
 * @typedef {import("./profile.js").Instruction} Instruction
 * @typedef {NonNullable<ReturnType<typeof findHost>>} Host
 */

/**
 * For each sampled instruction that is from `func`, the frame of `func` at it.
 * @param {Profile} profile
 * @param {Assembly} assembly
 * @param {number} func
 */
function framesOfFunction({ frames }, { sampled }, func) {
  /** @type {Map<number, number>} */
  const frameAt = new Map();
  for (const { index, firstFrame, endFrame } of sampled) {
    const depth = frames.func.subarray(firstFrame, endFrame).indexOf(func);
    if (depth >= 0) frameAt.set(index, firstFrame + depth);
  }
  return frameAt;
}

/**
 * The function that holds most of the weight of `func`: itself, or one that it was inlined into.
 * Hidden frames count, as their instructions are there all the same.
 * @param {Model} model
 * @param {number} func
 */
function findHost({ typed, allowed, state }, func) {
  const weights = weigh(typed, allowed, state.range);
  const hosts = [...typed.assemblies].flatMap(([host, assembly]) => {
    const frameAt = framesOfFunction(typed, assembly, func);
    if (!frameAt.size) return [];
    const indexOfFrame = new Uint32Array(typed.frames.func.length);
    for (const { index, firstFrame } of assembly.sampled) indexOfFrame[firstFrame] = index;
    const lastIndex = [...assembly.instructions.keys()].at(-1) ?? 0;
    const tally = tallyFrames(typed, weights, indexOfFrame, lastIndex + 1);
    const totals = [...frameAt.keys()].map((index) => tally.total[index]);
    return {
      host,
      assembly,
      frameAt,
      tally,
      total: totals.reduce((a, b) => a + b),
      most: totals.reduce((a, b) => Math.max(a, b)),
    };
  });
  return hosts.sort((a, b) => b.total - a.total).at(0);
}

export class AssemblyPane {
  element = byId("assembly");
  /** By "path:line". @type {Map<string, HTMLElement[]>} */
  rowsOfLine = new Map();
  /** By instruction. @type {HTMLElement[]} */
  rowAt = [];

  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    const { files, assemblies } = model.recorded;
    this.fileAt = new Map([...files.values()].map((file) => [file.path, file]));
    this.element.hidden = assemblies.size === 0;
  }

  /**
   * The row that says where the next instructions came from.
   * @param {Instruction} instruction
   */
  originRow({ path, line, inlined }) {
    const file = this.fileAt.get(path);
    const text = file?.isNewer ? "" : (file?.lines.get(line)?.trim() ?? "");
    const origin = make(
      "td",
      { className: "code", colSpan: 2, title: inlined && `Inlined from ${inlined}` },
      `${fileName(path)}:${line}  ${text}`,
    );
    return make("tr", "origin", make("td", { colSpan: 3 }), origin);
  }

  /**
   * Notes that an instruction's row belongs to a line of source.
   * @param {string} path
   * @param {number} line
   * @param {HTMLElement} row
   */
  linkLine(path, line, row) {
    const place = `${path}:${line}`;
    if (!this.rowsOfLine.get(place)?.push(row)) this.rowsOfLine.set(place, [row]);
  }

  /**
   * @param {Host} host
   * @param {number} index
   * @param {Instruction} instruction
   */
  instructionRow({ assembly, frameAt, tally, most }, index, instruction) {
    const { frames, files } = this.model.recorded;
    const { address, text, callee, jump, path, line } = instruction;
    const onclick = () => this.mark([this.rowAt[jump]]);
    const link = `${text} ${jump > index ? "↓" : "↑"}`;
    const code = [
      assembly.instructions.has(jump) ? make("button", { className: "link", onclick }, link) : text,
      callee !== "" && make("span", "callee", `  ${callee}`),
    ];
    const row = (this.rowAt[index] = listingRow(
      this.model,
      tally.entry(index),
      most,
      address,
      ...code,
    ));

    const frame = frameAt.get(index);
    if (frame !== undefined)
      this.linkLine(files.get(frames.file[frame])?.path ?? "", frames.line[frame], row);
    // Its weight is the host's, but not that of the inlined function that is being shown.
    else if (tally.total[index] > 0) row.className = "foreign";
    this.linkLine(path, line, row);
    return row;
  }

  /** @param {Host} host */
  rows(host) {
    const { instructions } = host.assembly;
    const rows = [...instructions].flatMap(([index, instruction]) => {
      const { path, line } = instruction;
      const previous = instructions.get(index - 1);
      const startsLine = line > 0 && (previous?.line !== line || previous.path !== path);
      const row = this.instructionRow(host, index, instruction);
      const group = startsLine ? [this.originRow(instruction), row] : [row];
      group[0].classList.toggle("after-gap", !previous && index > 1);
      return group;
    });
    for (const { jump } of instructions.values()) this.rowAt[jump]?.classList.add("jump-target");
    return rows;
  }

  /** @param {number} func */
  show(func) {
    const { model, element } = this;
    if (element.hidden) return;
    const { functions } = model.recorded;
    const host = findHost(model, func);
    this.rowsOfLine.clear();
    this.rowAt = [];
    if (host) {
      const title =
        host.host === func
          ? "Instructions"
          : `Instructions, inlined into ${functions[host.host].shortName}`;
      fill(element, listing(title, null, "Address", this.rows(host)));
    } else {
      const failure = failureFor(model.recorded, func);
      const limit = "Only the hottest functions have instructions here; report --asm shows any.";
      fill(element, make("p", failure ? "hint warning" : "hint", failure || limit));
    }
    scrollToRow(element);
  }

  /** @param {HTMLElement[]} rows */
  mark(rows) {
    for (const row of this.element.querySelectorAll(".marked")) row.classList.remove("marked");
    for (const row of rows) row.classList.add("marked");
    const heat = (/** @type {HTMLElement} */ row) =>
      parseFloat(row.style.getPropertyValue("--heat")) || 0;
    if (rows.length)
      scrollToRow(
        this.element,
        rows.reduce((best, row) => (heat(row) > heat(best) ? row : best)),
      );
  }

  /**
   * Marks the instructions of a line, and goes to the hottest.
   * @param {string} path
   * @param {number} line
   */
  markLine(path, line) {
    this.mark(this.rowsOfLine.get(`${path}:${line}`) ?? []);
  }
}

/**
 * Why the binary of a function could not be read, if that was tried for any function in it.
 * @param {Profile} profile
 * @param {number} func
 */
function failureFor({ assemblies, functions }, func) {
  const siblings = [...assemblies].filter(
    ([host]) => functions[host].module === functions[func].module,
  );
  const allFailed = siblings.every(([, { failure }]) => failure);
  return assemblies.get(func)?.failure ?? (allFailed ? siblings.at(0)?.[1].failure : "");
}
