"""Pure functions of many diagnoses: patterns, comparisons and gates.

`facts` keeps the little of each run that `patterns` and `comparison` need.
"""
