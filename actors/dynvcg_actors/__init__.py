"""The Ray backend: the only code that imports Ray."""
