// A picture that the app holds: its thumbnail, which opens it, and getting one there. See ui/pictures.py.
import { attempt, h, icon, openDialog, readFile } from "./dom.js";
import { t } from "./text.js";
import { call, insist } from "./wire.js";

/** @typedef {{ name: string, digest: string, width: number, height: number }} Picture */

const MAX_BYTES = 8_000_000;
const SHRUNK_SIDE = 2048;
const REMEMBERED = 200;
/** @type {Map<string, Promise<string>>} */
const thumbnails = new Map();
// One at a time, so that a long conversation does not use up the calls that a visitor may make.
/** @type {Promise<unknown>} */
let queue = Promise.resolve();

/**
 * @param {any} file An attachment of either kind, or a document's name.
 * @returns {file is Picture}
 */
export const isPicture = (file) => Boolean(file.digest);

/** @param {string} digest */
function smallUrl(digest) {
  const ask = () => insist(() => call("pictures.show", { digest }));
  const url = thumbnails.get(digest) ?? queue.then(ask);
  queue = Promise.allSettled([queue, url.catch(() => thumbnails.delete(digest))]);
  thumbnails.set(digest, url);
  for (const old of [...thumbnails.keys()].slice(0, -REMEMBERED)) thumbnails.delete(old);
  return url;
}

/**
 * It takes its room at once, so nothing moves when it arrives.
 * @param {Picture} picture
 */
export function smallImage({ name, digest, width, height }) {
  const image = h("img", { alt: name, width, height });
  smallUrl(digest).then(
    (url) => image.setAttribute("src", url),
    (error) => image.replaceWith(h("span.td-lost", { title: error.message }, icon("close"), name)),
  );
  return image;
}

/**
 * @param {Picture} picture
 * @param {HTMLElement} [remove]
 */
export function thumbnail(picture, remove) {
  const open = attempt(async () => {
    const src = await call("pictures.show", { digest: picture.digest, size: "whole" });
    if (document.querySelector("dialog[open]")) return; // a double click asks twice
    openDialog(picture.name, h("img.td-whole", { src, alt: picture.name }));
  });
  const label = { "aria-label": t("Show {name}", picture), title: picture.name };
  return h(
    "span.td-picture",
    h("button", { onclick: open, ...label }, smallImage(picture)),
    remove,
  );
}

/**
 * A file's bytes in base64. A phone's photo may be too large to send, and is then scaled down here.
 * @param {File} file
 * @returns {Promise<string>}
 */
export async function readShrunk(file) {
  if (file.size <= MAX_BYTES || !file.type.startsWith("image/")) return readFile(file);
  const bitmap = await createImageBitmap(file).catch(() => null);
  if (!bitmap) return readFile(file);
  const scale = Math.min(SHRUNK_SIDE / Math.max(bitmap.width, bitmap.height), 1);
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.ceil(side * scale));
  const canvas = new OffscreenCanvas(width, height);
  const brush = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  brush.fillStyle = "white";
  brush.fillRect(0, 0, width, height);
  brush.imageSmoothingQuality = "high";
  brush.drawImage(bitmap, 0, 0, width, height);
  bitmap.close();
  const jpeg = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
  return readFile(new File([jpeg], file.name));
}

/**
 * An export that is too large for one request sends its pictures ahead, and keeps their digests.
 * @param {File} file
 * @returns {Promise<string>}
 */
export async function readExport(file) {
  const whole = file.size > MAX_BYTES && (await new Response(file).json().catch(() => null));
  if (!whole?.tokendial) return readFile(file);
  for (const { images = {} } of whole.conversations ?? []) {
    for (const [digest, url] of Object.entries(images)) {
      const data = String(url).split(",").at(-1);
      images[digest] = (await call("pictures.add", { name: file.name, data })).digest;
    }
  }
  return readFile(new File([JSON.stringify(whole)], file.name));
}
