"""The one owner of "runs to diagnoses". Every command, the viewer and Python ask it.

`inputs` says what to read, and `filling` puts it into a store: the user's, or a scratch one. `workspace`
gives the diagnoses of a store's runs. For each, `planning` says what it rests on, and `workers` work out the
`cases` that were not saved. `review`, `label_file`, `matching` and `labelled` keep and score labels.
"""
