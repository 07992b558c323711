"""The only code that reads the machine. It needs nothing beyond the standard library.

Whatever touches a driver runs in `child`, under a deadline that `children` keeps.
"""
