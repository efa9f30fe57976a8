"""Reports: a page for each kind of result, shown as HTML or drawn as figures."""
