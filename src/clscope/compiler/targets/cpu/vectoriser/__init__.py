"""Vectorises the loops over work-items. Each lane of a vector runs one work-item, and a mask says
which lanes are active. LLVM would not, for one with a loop, a guard or a vector in it.

This is outer-loop vectorisation as in ispc and in Karrenberg and Hack's whole-function
vectorisation. `loops.py` takes each loop through the steps in order.
"""
