"""ELF, DWARF, symbols and disassembly, for any processor."""
