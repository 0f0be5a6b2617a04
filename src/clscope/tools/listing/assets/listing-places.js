"use strict";
/* Finds the instruction that a crash report or a debugger names: by its function and offset, its
 * address or its bytes. A whole line of such a report may be given. */
const places = (() => {
  const PAGE = 4096;
  const SYMBOL_AND_OFFSET = /([a-z_.$][\w.$:]*)\s*\+\s*(0x[0-9a-f]+|\d+)\b/;
  const ADDRESS = /^(?:=>\s*)?0x([0-9a-f]{1,16})\b|^([0-9a-f]{1,16}):?$/;
  const BYTES = /(?:^|\s)((?:[0-9a-f]{2} )+[0-9a-f]{2})(?=\s|$)|^((?:[0-9a-f]{2}){3,})$/;
  const cache = new WeakMap();

  /* The instructions of some code, each with its row, and all its bytes as one hexadecimal text. */
  function indexOf(code) {
    if (!cache.has(code)) {
      const index = { instructions: [], text: "" };
      code.rows.forEach(([, , address, bytes], row) => {
        if (!bytes) return;
        const digits = bytes.replaceAll(" ", "");
        index.instructions.push({ row, address: parseInt(address, 16), size: digits.length / 2, position: index.text.length });
        index.text += digits;
      });
      cache.set(code, index);
    }
    return cache.get(code);
  }

  /* The rows of the code in `part` that `query`, in lower case, names. `how` tells what matched:
   * "symbol", "address", "bytes", or "page" if it was only the last three digits of an address.
   * `isInside` says that the place is past the first byte of its instruction. */
  function find(part, query) {
    const { instructions, text } = indexOf(part.assembly);
    const result = (how, found, isInside = false) => ({ how, rows: found.map((each) => each.row), isInside });
    const around = (how, address) => {
      const found = instructions.filter((each) => each.address <= address && address < each.address + each.size);
      return result(how, found, found.some((each) => each.address !== address));
    };
    const [, symbol, offset] = query.match(SYMBOL_AND_OFFSET) ?? [];
    const named = part.assembly.functions.find(([name]) => name.toLowerCase().replace(/\(.*/, "") === symbol);
    if (named) return around("symbol", named[1] + Number(offset) < named[2] ? named[1] + Number(offset) : -1);

    const digits = query.match(BYTES)?.slice(1).find(Boolean).replaceAll(" ", "");
    const withBytes = digits ? instructions.filter((each) => text.startsWith(digits, each.position)) : [];
    const written = query.match(ADDRESS)?.slice(1).find(Boolean);
    if (!written || (written === digits && withBytes.length)) return result("bytes", withBytes);

    const address = parseInt(written, 16);
    if (address <= instructions.at(-1)?.address + PAGE) return around("address", address);
    if (part.load_bias !== null) return around("address", address - part.load_bias);
    /* A loader moves code by whole pages, so an address keeps its offset in the page. */
    const candidates = digits && written !== digits ? withBytes : instructions;
    return result("page", candidates.filter((each) => each.address % PAGE === parseInt(written.slice(-3), 16)));
  }

  return {
    find: (part, query) => (part.assembly ? find(part, query) : { rows: [] }),
    /* Whether a query can hardly be meant as text. */
    isPlace: (query) => /\w\+0x[0-9a-f]+|^(=>\s*)?0x[0-9a-f]{9,}|^([0-9a-f]{2} ){2,}[0-9a-f]{2}$/.test(query),
  };
})();
