// Figures as people read them.

const threeDigits = (number) => Number(number.toPrecision(3));

export const count = (number) => Math.round(number).toLocaleString("en");

export const compact = (number) => number.toLocaleString("en", { notation: "compact" });

export const percent = (share) => `${Number((share * 100).toFixed(1))}%`;

export const rate = (share) =>
  share === 0 || threeDigits(share) >= 1e-4 ? `${threeDigits(share * 100)}%` : threeDigits(share).toExponential();

export function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(Math.max(bytes, 1)) / 3), 4);
  return `${threeDigits(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
