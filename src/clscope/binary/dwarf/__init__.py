"""The part of DWARF 2 to 5 that maps an address to lines, inlined calls and variables.

pyelftools builds an object for every attribute of every entry, which takes seconds for one C++
unit. This reader steps over everything but functions, and only in the unit that is asked about.
"""
