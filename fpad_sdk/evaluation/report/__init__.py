"""What people read: the verdict, tables, charts and the page. `plot` needs no extra."""
