"""From files or arrays to a `Cohort`, with an account of every row.

`load` is the way in, and takes these steps:

1. List the scans in a `scan_table`, from a table's `columns`, a tool's folder (`layouts`),
   `arrays` in memory or `simulate`. `labels` and `selection` choose among the rows.
2. Settle the `schema`: the regions (`atlas`, `anatomy`) and measures that every scan must have.
3. Fill the `store`. The `reader` opens each scan through `formats` or `extraction`, and
   `validation` and `limits` check its numbers.
4. Work out who is one person (`people`, `duplicates`), and which scans are `outliers`.

The result is a `cohort` and its `roster`. `checkup` reports its faults and `risks` in one pass.
"""
