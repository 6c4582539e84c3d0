//! Turns Trueline's debug info and variable locations into DWARF.
