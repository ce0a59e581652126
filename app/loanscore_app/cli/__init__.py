"""The command line. Commands import their work when they run, so that `--help` is instant.

A command's docstring is its `--help`, and the order of its parameters is that of its options.
"""
