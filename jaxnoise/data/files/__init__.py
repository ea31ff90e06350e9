"""All reading of users' files, and all guessing at what their cells and columns mean."""
