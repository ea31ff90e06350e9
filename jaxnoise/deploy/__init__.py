"""A model that is fitted to a whole table, saved, and applied to new rows."""
