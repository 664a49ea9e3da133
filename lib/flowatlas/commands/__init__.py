"""One module for each verb, and modules of the flags that verbs share.

A verb's module has a docstring for its help, an `EXAMPLE`, `add_flags(parser)` and `run(flags)`.
Its heavy imports are lazy, so that help and mistakes answer at once.
"""
