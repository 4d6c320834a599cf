// An exact decimal number: `units` divided by ten to the power of `scale`.
globalThis.Decimal = class Decimal {
  #units;
  #scale;

  // Takes text, a number, a BigInt or a Decimal.
  constructor(value) {
    const parts = /^([-+]?(?=\.?\d)\d*)\.?(\d*)(?:e([-+]?\d{1,3}))?$/i.exec(String(value));
    if (!parts) throw new RangeError("a Decimal was given something that is not a number");
    const scale = parts[2].length - (parts[3] ?? 0);
    this.#scale = Math.max(scale, 0);
    this.#units = BigInt(parts[1] + parts[2] + "0".repeat(this.#scale - scale));
  }

  static #of(units, scale) {
    const made = new Decimal("0");
    made.#units = units;
    made.#scale = scale;
    return made;
  }

  static #from(value) {
    return value instanceof Decimal ? value : new Decimal(value);
  }

  // Halves go away from zero.
  static #divide(dividend, divisor) {
    const twice = (2n * dividend) / divisor;
    return (twice + (twice < 0n ? -1n : 1n)) / 2n;
  }

  #unitsAt(scale) {
    return this.#units * 10n ** BigInt(scale - this.#scale);
  }

  plus(value) {
    const other = Decimal.#from(value);
    const scale = Math.max(this.#scale, other.#scale);
    return Decimal.#of(this.#unitsAt(scale) + other.#unitsAt(scale), scale);
  }

  minus(value) {
    return this.plus(Decimal.#from(value).times(-1));
  }

  times(value) {
    const other = Decimal.#from(value);
    return Decimal.#of(this.#units * other.#units, this.#scale + other.#scale);
  }

  dividedBy(value, places) {
    if (!Number.isInteger(places) || places < 0) throw new RangeError("say how many places the result has");
    const other = Decimal.#from(value);
    const dividend = this.#units * 10n ** BigInt(places + other.#scale);
    return Decimal.#of(Decimal.#divide(dividend, other.#units * 10n ** BigInt(this.#scale)), places);
  }

  round(places = 0) {
    return this.dividedBy(1, places);
  }

  // -1, 0 or 1.
  compare(value) {
    const difference = this.minus(value).#units;
    return difference < 0n ? -1 : difference > 0n ? 1 : 0;
  }

  toFixed(places) {
    return this.round(places).toString();
  }

  toString() {
    const digits = (this.#units < 0n ? -this.#units : this.#units).toString().padStart(this.#scale + 1, "0");
    const point = digits.length - this.#scale;
    return (this.#units < 0n ? "-" : "") + digits.slice(0, point) + (this.#scale ? "." : "") + digits.slice(point);
  }

  toJSON() {
    return this.toString();
  }

  // `+` does not say whether it adds or joins, so it gets the number. rows.js catches one that then became text.
  [Symbol.toPrimitive](hint) {
    if (hint === "string") return this.toString();
    const number = this.valueOf();
    if (hint === "default" && String(number) !== this.toString()) globalThis.__noteShortened(String(number));
    return number;
  }

  // For JavaScript's operators. A double holds any 15 digits.
  valueOf() {
    const text = this.toString();
    if (text.length > 15 && text.replace(/[-.]/g, "").replace(/^0+|0+$/g, "").length > 15) {
      throw new RangeError("this decimal has too many digits for an operator; use its methods, such as plus()");
    }
    return Number(text);
  }
};
