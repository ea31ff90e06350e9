"""How many labels are wrong, which to check, and what kind of noise they carry."""
