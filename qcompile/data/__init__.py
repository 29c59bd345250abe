"""Reads data sets and users' files, and splits them into training and test rows.

`sources` chooses a reader for the name or path in a spec's [data] table (`settings`). Every reader
returns `rows.Rows`, and `dataset` splits those.

A table takes two steps. `table_files` reads its header and cells into a `sheets.Sheet`. Then
`tables` picks the features and the label to train on, or `matching` picks the columns that a model
was trained on.

Readers tell the user of their choices in two ways. A *note* goes into the data's key, so its words
are fixed. A *caution* does not.
"""
