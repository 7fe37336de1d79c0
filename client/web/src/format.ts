// Numbers as people read them.

export function short(value: number, digits = 3): string {
  const size = Math.abs(value);
  if (value !== 0 && (size < 1e-3 || size >= 1e6)) return Number(value.toPrecision(digits)).toExponential();
  return String(Number(value.toPrecision(digits)));
}

export function count(value: number | bigint): string {
  return value.toLocaleString("en");
}

export function bytes(value: bigint): string {
  const power = Math.min(Math.floor(Math.log2(Number(value) + 1) / 10), 3);
  return `${short(Number(value) / 1024 ** power)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export function withUnit(name: string, unit: string): string {
  return unit ? `${name} (${unit})` : name;
}
