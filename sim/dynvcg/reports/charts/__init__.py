"""The kinds of chart. Each holds plain data, and draws it on the axes that it is given."""
