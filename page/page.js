/* global MODULE, wasm_bindgen */
// Reads the files and shows the answer. Every rule is in the WebAssembly module.
"use strict";

/** Small enough that the page answers to keys between two pieces. */
const PIECE = 2 << 20;

/** @typedef {{tone: string, headline: string, sentence: string, details: string[]}} Answer */

/** @type {(id: string) => HTMLInputElement} */
const element = (id) => document.getElementById(id);
const ready = wasm_bindgen({ module_or_path: Uint8Array.from(atob(MODULE), (it) => it.charCodeAt(0)) });

/** @type {{file?: File, paper?: Promise<object>}} The document that was chosen last. It is hashed once. */
let chosen = {};
/** Counts the changes, so that an answer to an earlier question is never shown. */
let turn = 0;

/** @param {Answer} answer */
function show(answer) {
  element("answer").className = answer.tone;
  element("headline").textContent = answer.headline;
  element("sentence").textContent = answer.sentence;
  const item = (text) => Object.assign(document.createElement("li"), { textContent: text });
  element("details").replaceChildren(...answer.details.map(item));
}

/** @type {(sentence: string) => Answer} */
const unchecked = (sentence) => ({ tone: "request", headline: "Not checked", sentence, details: [] });

/** @type {(file: File) => boolean} */
const isProof = (file) => /\.loti$/i.test(file.name);

/** @type {(file: File, start: number, end: number) => Promise<Uint8Array>} */
async function read(file, start, end) {
  try {
    return new Uint8Array(await file.slice(start, end).arrayBuffer());
  } catch (_) {
    throw new Error(`${file.name} cannot be read. Choose it again, and choose a file, not a folder.`);
  }
}

/** @type {(file: File) => Promise<object>} */
async function hash(file) {
  const [paper, progress] = [new wasm_bindgen.Paper(), element("progress")];
  let start = 0;
  do {
    paper.add(await read(file, start, start + PIECE));
    start += PIECE;
    Object.assign(progress, { hidden: start >= file.size, max: file.size || 1, value: start });
  } while (start < file.size && chosen.file === file);
  progress.hidden = true;
  return paper;
}

/** @returns {Promise<Answer>} */
async function judge() {
  await ready;
  const [[file], files, required] = [element("document").files, [...element("proofs").files], element("required")];
  if (file !== chosen.file) {
    chosen = { file };
    chosen.paper = file && hash(file);
  }
  const paper = await chosen.paper;
  const large = files.find((it) => it.size > wasm_bindgen.largest_proof());
  if (!file) return unchecked("Choose the document.");
  if (isProof(file)) return unchecked(`${file.name} is a proof. Choose it under 2, and the document itself under 1.`);
  if (!files.length) return unchecked("Choose the document's proofs.");
  if (large) return unchecked(`${large.name} is too large to be a proof. Under 2, choose the files that end with .loti.`);
  if (!required.validity.valid) return unchecked("The number of clocks must be a whole number from 1 on, or empty.");
  const proofs = new wasm_bindgen.Proofs();
  try {
    for (const proof of files) proofs.add(proof.name, await read(proof, 0, proof.size));
    return JSON.parse(proofs.answer(paper, file.name, element("clocks").value, Number(required.value)));
  } finally {
    proofs.free();
  }
}

/** @returns {Promise<Answer>} */
async function update() {
  const own = ++turn;
  show(unchecked("Checking…"));
  const answer = await judge().catch((error) => unchecked(error.message));
  if (own === turn) show(answer);
  return answer;
}

/** @type {(id: string, files: File[]) => void} */
function choose(id, files) {
  const list = new DataTransfer();
  files.forEach((file) => list.items.add(file));
  element(id).files = list.files;
}

document.addEventListener("input", update);
document.addEventListener("dragover", (event) => event.preventDefault());
document.addEventListener("drop", (event) => {
  const files = [...event.dataTransfer.files];
  if (!files.length) return;
  event.preventDefault();
  const [proofs, others] = [files.filter(isProof), files.filter((it) => !isProof(it))];
  if (others.length > 1) {
    turn++;
    return show(unchecked("Drop one document at a time, with its proofs."));
  }
  if (others.length) choose("document", others);
  // Proofs that come alone join those that are there.
  const isKept = (old) => !others.length && proofs.every((it) => it.name !== old.name);
  if (proofs.length) choose("proofs", [...element("proofs").files].filter(isKept).concat(proofs));
  update();
});
update();
