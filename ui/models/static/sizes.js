// How a model's size, and whether it fits this machine, are put into words.
import { t } from "../../static/text.js";

/**
 * As `engines/library/quantisations.py` describes it.
 * @typedef {object} Quantisation
 * @property {string} tag
 * @property {number} size
 * @property {number} download
 * @property {boolean} converted
 * @property {"gpu" | "partly" | "memory" | "no" | "disk"} fit
 * @property {boolean} suggested
 */

/** @param {number} bytes */
export function inBytes(bytes) {
  if (bytes >= 999.5e6) return `${(bytes / 1e9).toFixed(1)} GB`;
  return `${Math.max(Math.round(bytes / 1e6), 1)} MB`;
}

/** @param {Quantisation} quantisation */
export function sizeOf({ size, converted }) {
  return converted ? t("about {size}", { size: inBytes(size) }) : inBytes(size);
}

/** @param {Quantisation} quantisation */
export function fitOf({ fit }) {
  if (fit === "gpu") return t("Fits the GPU");
  if (fit === "partly") return t("Fits with fewer GPU layers");
  if (fit === "memory") return t("Fits in memory");
  return fit === "disk" ? t("Too large for the disk") : t("Too large for this machine");
}

/** @param {Quantisation} quantisation */
export const placeOf = ({ download, converted }) => !download && !converted && t("On disk");
