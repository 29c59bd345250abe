"""Turns stored runs, comparisons, plans and gate costs into tables, plots and HTML pages.

`table`, `plots` and `page` hold the three kinds of output. The modules whose names end in `_tables`
and `_plots` fill them, and `pages` decides what goes on each page.
"""
