"""Tables in long form: a spreadsheet with one row for each entry."""


class LongTable:
    pass
