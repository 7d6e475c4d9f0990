/**
 * Wraps a function so that it runs again only when an argument is not the same as last time.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...values: Arguments) => Result} compute
 * @returns {(...values: Arguments) => Result}
 */
export function memo(compute) {
  /** @type {{ values: Arguments, result: Result } | undefined} */
  let last;
  return (...values) => {
    if (!last || last.values.some((value, i) => value !== values[i]))
      last = { values, result: compute(...values) };
    return last.result;
  };
}

/**
 * The same for a function without arguments. The wrapper's are only there to be compared.
 * @template Result
 * @param {() => Result} compute
 * @returns {(...inputs: unknown[]) => Result}
 */
export function whenChanged(compute) {
  return memo(compute);
}
