// Runs the script on the rows of a batch. `host` is the functions of engine.rs.
(function (host, { names, inputs, retyped, isText, zone }, params, script) {
  const { read, write, emit, reject, rejectBadValue } = host;
  const columns = Object.setPrototypeOf(Object.fromEntries(names.map((name, column) => [name, column])), null);

  // The present row: its index, the proxy that the script sees, and the object that stands for it.
  let index, row, present;
  // The columns that it has changed. The arrays by column are reused, since this runs for every row.
  const changed = [];
  const values = names.map(() => null);
  const changedIn = names.map(() => null);

  // How JavaScript spells the numbers that `+` made of this row's decimals, where that is not as they are.
  const shortened = [];

  function unknown(name) {
    const near = names.find((known) => known.toLowerCase() === String(name).toLowerCase());
    const advice = near ? `write it as ${near}` : "declare a new one in `columns`";
    // A name that the script has computed may be a secret.
    const shown = near || String(script).includes(String(name)) ? String(name) : "of that name";
    throw new Error(`there is no column ${shown}; ${advice}`);
  }

  function passed() {
    throw new Error("this row has passed; to keep a row, copy it with { ...row }");
  }

  function get(target, name) {
    if (target !== present) passed();
    const column = columns[name];
    if (column === undefined) {
      const isLanguages = typeof name === "symbol" || name === "toJSON" || name in Object.prototype;
      return isLanguages ? Object.prototype[name] : unknown(name);
    }
    if (changedIn[column] === target) return values[column];
    const value = read(index, column);
    // What can be changed in place is kept, and written back.
    if (typeof value === "object" && value !== null && !(value instanceof Decimal)) set(target, name, value);
    return value;
  }

  function set(target, name, value) {
    if (target !== present) passed();
    const column = columns[name] ?? unknown(name);
    if (changedIn[column] !== target) {
      changedIn[column] = target;
      changed[changed.length] = column;
    }
    values[column] = value;
    return true;
  }

  function refuseReshaping() {
    throw new Error("a row's columns are fixed; assign to them, or leave one out with a `map`");
  }

  const handler = {
    get,
    set,
    defineProperty: refuseReshaping,
    deleteProperty: refuseReshaping,
    has: (_, name) => name in columns,
    ownKeys: () => names,
    getOwnPropertyDescriptor: (target, name) =>
      name in columns ? { value: get(target, name), writable: true, enumerable: true, configurable: true } : undefined,
  };

  // False if the value does not fit.
  function put(column, value) {
    if (shortened.length > 0 && isText[column] && typeof value === "string" && value !== read(index, column)) {
      const numbers = value.match(/\d+(\.\d+)?(e[-+]\d+)?/g) ?? [];
      if (numbers.some((number) => shortened.includes(number))) {
        throw new Error("+ drops the last zeros of a decimal; write `${x}` for its text, or Number(x) for its number");
      }
    }
    return write(index, column, value);
  }

  // False if a value does not fit its column.
  function give(result) {
    if (result === row) {
      for (let at = 0; at < retyped.length; at++) row[retyped[at]] = get(present, retyped[at]);
      for (let at = 0; at < changed.length; at++) {
        if (!put(changed[at], values[changed[at]])) return false;
      }
    } else if (typeof result !== "object" || result === null || Array.isArray(result)) {
      throw new Error("the script must return the row, null or an array of rows");
    } else {
      for (let column = 0; column < inputs; column++) {
        if (!(names[column] in result)) throw new Error(`the returned row lacks ${names[column]}; start it with ...row`);
      }
      for (const name in result) {
        if (!put(columns[name] ?? unknown(name), result[name])) return false;
      }
    }
    emit(index);
    return true;
  }

  function giveAll(results) {
    if (changed.length > 0 && results.indexOf(row) !== results.lastIndexOf(row)) {
      throw new Error("the array holds one changed row twice; copy it each time with { ...row }");
    }
    return results.every(give);
  }

  // JSON.stringify would quietly make these null or {}.
  function refuseLoss(_, value) {
    if ((typeof value === "number" && !Number.isFinite(value)) || value instanceof Map || value instanceof Set) {
      throw new TypeError("JSON has no NaN, infinity, Map or Set");
    }
    return value;
  }

  function runBatch(rows) {
    for (index = 0; index < rows; index++) {
      changed.length = shortened.length = 0;
      present = {};
      row = new Proxy(present, handler);
      let result;
      try {
        result = script(row, params);
        const fits = result == null || (result !== row && Array.isArray(result) ? giveAll(result) : give(result));
        if (!fits) rejectBadValue();
      } catch (thrown) {
        reject(index, thrown);
        continue;
      }
      // No fault of the row's, and dropping it would hide a forgotten `return`.
      if (result === undefined) throw new Error("the script returned nothing; return row, or null to drop it");
    }
  }

  const show = (part) => (typeof part === "object" && !(part instanceof Decimal) ? JSON.stringify(part) : String(part));
  const logger = (log) => (...parts) => log(parts.map(show).join(" "));
  globalThis.console = { log: logger(host.log), info: logger(host.log), warn: logger(host.warn), error: logger(host.warn) };
  Math.random = host.random;
  // Or JSON.stringify(row) would throw, but only for the rows that hold a large integer.
  Object.defineProperty(BigInt.prototype, "toJSON", {
    value() {
      return JSON.rawJSON(String(this));
    },
  });
  Object.defineProperties(globalThis, {
    __runBatch: { value: runBatch },
    __refuseLoss: { value: refuseLoss },
    __noteShortened: { value: (number) => shortened.push(number.replace(/^-/, "")) },
    __zone: { value: zone },
  });
});
